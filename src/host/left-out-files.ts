import { isAbsolute, relative } from 'node:path';

const MOST_REASONS = 4;

export interface LeftOut {
  file: string;
  reason: string;
}

/** One line that counts the files and names one for each of the commonest reasons, or `undefined` if there are none. */
export function describeLeftOut(leftOut: LeftOut[]): string | undefined {
  if (leftOut.length === 0) return undefined;
  const byReason = new Map<string, { first: string; count: number }>();
  for (const { file, reason } of leftOut) {
    const group = byReason.get(reason) ?? { first: file, count: 0 };
    byReason.set(reason, { ...group, count: group.count + 1 });
  }
  const shown = [...byReason].toSorted(([, a], [, b]) => b.count - a.count).slice(0, MOST_REASONS);
  const parts = shown.map(
    ([reason, { first, count }]) =>
      `${shortPath(first)} (${reason})${count > 1 ? ` and ${count - 1} more like it` : ''}`,
  );
  const rest = leftOut.length - shown.reduce((sum, [, { count }]) => sum + count, 0);
  if (rest > 0) parts.push(`${rest} for other reasons`);
  // A file's name and a parser's message can both hold line ends.
  return `Left out ${leftOut.length} ${leftOut.length === 1 ? 'file' : 'files'}: ${parts.join('; ')}.`.replaceAll(
    /\s+/g,
    ' ',
  );
}

function shortPath(file: string): string {
  const route = relative(process.cwd(), file);
  return route === '' || route.startsWith('..') || isAbsolute(route) ? file : route;
}
