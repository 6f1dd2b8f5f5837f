import { invalidInput, TimeboxError } from '../core/errors.ts';
import { rootMessage } from '../core/text.ts';

/**
 * The longest prompt fits in `usual`, even with every character escaped. The longest conversation fits in
 * `withMessages`.
 */
const MAX_BODY_MB = { usual: 2, withMessages: 34 };

/** A request's body, whatever type it claims. An empty one is an empty object. */
export async function readJson({ body }: Request, { takesMessages = false } = {}): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  // Cancelling the stream would close the connection before the caller had its answer.
  for await (const chunk of body?.values({ preventCancel: true }) ?? []) {
    size += chunk.length;
    checkSize(size, takesMessages);
    chunks.push(chunk);
  }
  const json = parse(new TextDecoder().decode(Buffer.concat(chunks)) || '{}');
  checkSize(size, json?.messages !== undefined);
  return json;
}

function checkSize(bytes: number, hasMessages: boolean): void {
  const most = hasMessages ? MAX_BODY_MB.withMessages : MAX_BODY_MB.usual;
  if (bytes <= most * 1024 * 1024) return;
  throw new TimeboxError('too_large', `The body is over ${most} MB. Let a tool read the long part.`);
}

function parse(text: string): { messages?: unknown } | null {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalidInput(`The body is not JSON: ${rootMessage(error)}.`);
  }
}
