import { clip, rootMessage } from '../../core/text.ts';

/** Text from a server as one short line, so that it can neither start a heading nor drive a terminal. */
export function oneLine(text: string | null | undefined, length: number): string {
  return clip((text ?? '').replaceAll(/[\s\p{Cc}]+/gu, ' ').trim(), length);
}

export function heading(label: string | undefined, title: string | undefined, url: string): string {
  return [label, title, `<${url}>`].filter(Boolean).join(' ');
}

/** Why a request failed. When each of a name's addresses fails, Node's error has no message of its own. */
export function describeRequestError(error: unknown): string {
  const cause = error instanceof Error && error.cause instanceof AggregateError ? error.cause.errors[0] : error;
  return oneLine(rootMessage(cause), 300).replace(/\.$/, '');
}
