import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { defineTool } from '../../agent/define-agent.ts';
import type { Tool, ToolContext } from '../../agent/agent.ts';
import { warnOfMisspelledKeys } from '../../agent/stray-keys.ts';
import { invalidInput } from '../../core/errors.ts';
import { isEmbeddingModel, type EmbeddingModel } from '../../models/embedding-model.ts';
import { noteRemovedFromOutput } from '../../models/redact.ts';
import type { Cite } from '../extract/reading.ts';
import { guardListener } from '../guard-listener.ts';
import { IndexThread, type IndexOptions } from './index-thread.ts';
import { presentReply } from './present-reply.ts';
import type { Request } from './thread-messages.ts';

const DEFAULT_RESULTS = 10;
const MOST_RESULTS = 100;

/** The most that a search waits for its query's vector before it goes by keywords alone. */
const EMBEDDING_WAIT_MS = 5000;

/** Options of {@link documentTools}. */
export interface DocumentToolsOptions {
  /** Told of each file that is left out because it is binary, too large, a link or unreadable. */
  onSkipped?(file: string, reason: string): void;
  /** Told of each passage and page that the model is given. Its label starts that heading. */
  cite?: Cite;
  /** The most passages that a search gives, from 1 to 100. They are of distinct documents, if enough match. Default: 10. */
  maxResults?: number;
  /** An AI SDK embedding model, which adds search by meaning. The documents' text is sent to its provider. */
  embed?: EmbeddingModel;
  /** Aborting stops the indexing and frees the index. Calls fail from then on. */
  signal?: AbortSignal;
}

/**
 * Tools that search and read the documents under `paths`, which are folders or files.
 *
 * The files are read in the background, and a call waits until that is done. Their index is kept under `TIMEBOX_HOME`,
 * so only files that have changed are read again. Hidden files, `node_modules`, links and files over 50 MB are left
 * out. Past 100,000 files and folders, or 500 MB of documents, nothing is read and every call fails, naming the limit.
 *
 * @throws if a path does not exist, or an option is not valid.
 */
export function documentTools(
  paths: string[],
  options: DocumentToolsOptions = {},
): { search_documents: Tool; read_document: Tool } {
  const { cite, signal, maxResults = DEFAULT_RESULTS, embed } = options;
  warnOfMisspelledKeys(options, ['onSkipped', 'cite', 'maxResults', 'embed', 'signal'], 'documentTools');
  if (!Number.isInteger(maxResults) || maxResults < 1 || maxResults > MOST_RESULTS) {
    throw invalidInput(`maxResults must be a whole number from 1 to ${MOST_RESULTS}.`);
  }
  if (embed !== undefined && !isEmbeddingModel(embed)) {
    throw invalidInput(
      "embed must be an AI SDK embedding model object, such as openai.embeddingModel('text-embedding-3-small').",
    );
  }
  const index = indexDocuments(paths, {
    embed,
    onSkipped: guardListener('onSkipped', (file: string, reason: string) => options.onSkipped?.(file, reason)),
    onWarning: (message) => process.emitWarning(message, 'TimeboxWarning'),
  });
  if (signal?.aborted) index.close();
  else signal?.addEventListener('abort', () => index.close(), { once: true });
  return toolsOverIndex(index, { cite, maxResults });
}

/** Starts to read the documents under `paths`, in the background. */
export function indexDocuments(paths: string[], options: IndexOptions): IndexThread {
  if (!Array.isArray(paths)) throw invalidInput("Give the folders and files as a list, such as ['docs'].");
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw invalidInput(`There is no file or folder at "${missing}".`);
  return new IndexThread(
    paths.map((path) => resolve(path)),
    options,
  );
}

export function toolsOverIndex(
  index: IndexThread,
  { cite, maxResults = DEFAULT_RESULTS }: Pick<DocumentToolsOptions, 'cite' | 'maxResults'> = {},
): ReturnType<typeof documentTools> {
  async function answer(request: Request, context: ToolContext): Promise<string> {
    const reply = await index.ask(request, context.abortSignal);
    for (const source of reply.removedSecrets ?? []) noteRemovedFromOutput(source);
    return presentReply(reply, cite && ((reading) => cite(reading, context)));
  }

  return {
    search_documents: defineTool({
      description: 'Search the documents. Returns the passages that best match.',
      // Asked for a query, a small model sends one keyword.
      inputSchema: z.object({ query: z.string().describe('The whole question') }),
      idempotent: true,
      execute: ({ query }, context) =>
        answer({ kind: 'search', query, maxResults, embeddingWaitMs: embeddingWaitMs(context) }, context),
    }),
    read_document: defineTool({
      description: 'Read one page of a document that a search found.',
      inputSchema: z.object({
        name: z.string().describe("The document's name"),
        page: z.int().min(1).max(1_000_000).default(1),
      }),
      idempotent: true,
      execute: ({ name, page }, context) => answer({ kind: 'read', name, page }, context),
    }),
  };
}

/** Near a deadline, a slow provider must leave time for the keyword search. A direct caller may give only a signal. */
function embeddingWaitMs({ callRemainingMs }: Partial<ToolContext>): number {
  return Math.max(0, Math.min(EMBEDDING_WAIT_MS, (callRemainingMs?.() ?? Infinity) / 4));
}
