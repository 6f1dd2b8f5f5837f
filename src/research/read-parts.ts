/** One thing to investigate: a part of the plan, or a gap in a draft. */
export interface Part {
  /** Its first line, which is what a report names it by. */
  title: string;
  /** With the lines under it. */
  text: string;
}

const MOST_PARTS = 20;
const LONGEST = { title: 300, text: 1000 };

/** The ways in which models write a list, from the one that is asked for. Each captures what follows the marker. */
const LIST_STYLES = [
  /^ ?(?:#+ *)?[*_]*(?:\p{L}+ ?)?[(（]?[\d０-９]{1,2}(?:[.:](?!\d)|[)．）：、])(.*)/u,
  /^ ?(?:[-*+] |[•・])(.*)/,
  /^#{2,6} (.*)/,
  /^(.*[?？])[*_]*\s*$/,
];

/** The items of the list in a plan or a review, in whichever style it has. Text with no list has none. */
export function readParts(text: string): Part[] {
  const lines = text.split(/\r?\n/);
  const style = LIST_STYLES.find((pattern) => lines.some((line) => pattern.test(line)));
  const items: string[][] = [];
  for (const line of lines) {
    const opening = style?.exec(line)?.[1];
    if (opening === undefined) items.at(-1)?.push(line);
    else items.push([opening]);
  }
  return items.flatMap((item) => partOf(item.join('\n')) ?? []).slice(0, MOST_PARTS);
}

/** Returns `undefined` if `written` has no words. */
export function partOf(written: string): Part | undefined {
  const lines = written.split('\n').map((line) => line.replaceAll(/\*\*|__|^\s*(?:#+|[-*+]) /g, '').trim());
  const [title, ...rest] = lines.filter((line) => /[\p{L}\p{N}]/u.test(line));
  if (title === undefined) return undefined;
  return { title: shorten(title, LONGEST.title), text: shorten([title, ...rest].join(' '), LONGEST.text) };
}

function shorten(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).toWellFormed()}…`;
}
