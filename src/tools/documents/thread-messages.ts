import type { Reply } from './present-reply.ts';

export type Request =
  | { kind: 'search'; query: string; maxResults: number }
  | { kind: 'read'; name: string; page: number };

/** To the index thread. */
export interface RequestMessage {
  id: number;
  request: Request;
}

/** From the index thread. One port carries them all, so every skip arrives before the first reply. */
export type ThreadMessage =
  | { kind: 'skipped'; file: string; reason: string }
  | { kind: 'reply'; id: number; reply: Reply }
  | { kind: 'refusal'; id: number; reason: string };
