/**
 * Every run of three characters in a text. Titles and findings are short, and are only ranked by likeness, so this
 * needs none of the stop words and stemming of evidence.ts: "rivers" is like "river", and Japanese needs no spaces.
 */
function trigramsOf(text: string): Set<string> {
  const plain = plainText(text);
  return new Set(Array.from({ length: Math.max(1, plain.length - 2) }, (_, at) => plain.slice(at, at + 3)));
}

/** `text` without case, punctuation or odd spacing. */
export function plainText(text: string): string {
  return text
    .normalize('NFKC')
    .toLowerCase()
    .replaceAll(/[^\p{L}\p{M}\p{N}]+/gu, ' ')
    .trim();
}

/** How much of `sought` there is in `text`, from 0 to 1. */
export function shareFound(sought: string, text: string): number {
  const wanted = [...trigramsOf(sought)];
  const present = trigramsOf(text);
  return wanted.filter((trigram) => present.has(trigram)).length / wanted.length;
}
