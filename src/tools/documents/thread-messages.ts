import type { Embedded } from '../../models/embed-texts.ts';
import type { Secret } from '../../models/known-secrets.ts';
import type { Reply } from './present-reply.ts';

/** What the index thread is started with. */
export interface ThreadSettings {
  paths: string[];
  /** Where indexes are kept. */
  folder: string;
  /** Names the embedding model, if there is one. The model itself stays on the main thread. */
  modelKey?: string;
  /** A thread has the environment, but not the secrets that the program has named in its options. */
  secrets: Secret[];
  notSecrets: string[];
}

export type Request =
  | { kind: 'search'; query: string; maxResults: number; embeddingWaitMs: number }
  | { kind: 'read'; name: string; page: number };

/** To the index thread. */
export type HostMessage =
  | { kind: 'request'; id: number; request: Request }
  | { kind: 'embedding'; id: number; embedded: Embedded };

/** From the index thread. One port carries them all, so every skip arrives before the first reply. */
export type ThreadMessage =
  | { kind: 'skipped'; file: string; reason: string }
  | { kind: 'warning'; message: string }
  | { kind: 'indexed' }
  | { kind: 'embed'; id: number; texts: string[]; timeoutMs: number }
  | { kind: 'embedded' }
  | { kind: 'reply'; id: number; reply: Reply }
  | { kind: 'refusal'; id: number; reason: string };
