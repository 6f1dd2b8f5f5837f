import { quote } from '../core/text.ts';
import { adviceOnAiSdkSetting, AI_SDK_SETTINGS } from './ai-sdk-settings.ts';

/**
 * Says what is wrong with each key of `given` that is not `known`, and how to put it right. `lacks` begins each
 * statement, as in "An agent has no setting" or "A run has no option".
 */
export function describeStrayKeys(given: object, known: readonly string[], lacks: string): string[] {
  const strays = Object.entries(given).filter(([key]) => !known.includes(key));
  const advice = strays.map(
    ([key, value]) => adviceOnAiSdkSetting(key, value) ?? adviceOnMisspelling(key, value, known),
  );
  const listAfter = advice.lastIndexOf(undefined);
  return strays.map(([key], index) => {
    const fix = index === listAfter ? `Use ${known.join(', ')}.` : advice[index];
    return `${lacks} ${quote(key)}.${fix ? ` ${fix}` : ''}`;
  });
}

const warned = new Set<string>();

/**
 * For the objects in which the first release ignored a stray key. Refusing one now would stop a program that works, but
 * `needApproval` on a tool must not pass in silence. Only near misses are reported, since other libraries add keys of
 * their own, and each only once, since a server may build its agent for every request.
 */
export function warnOfMisspelledKeys(given: object, known: readonly string[], where: string): void {
  for (const key of Object.keys(given)) {
    const near = known.includes(key) ? undefined : nearestName(key, known);
    const message = near && `${where}: ${quote(key)} is ignored. Did you mean ${near}?`;
    if (!message || warned.has(message)) continue;
    warned.add(message);
    process.emitWarning(message, 'TimeboxWarning');
  }
}

function adviceOnMisspelling(key: string, value: unknown, known: readonly string[]): string | undefined {
  const near = nearestName(key, [...known, ...Object.keys(AI_SDK_SETTINGS)]);
  if (near === undefined) return undefined;
  if (known.includes(near)) return `Did you mean ${near}?`;
  return `Did you mean the AI SDK's ${near}? ${adviceOnAiSdkSetting(near, value)}`;
}

/** The first of the names that are fewest edits away, if a slip of the hand could explain that many. */
function nearestName(key: string, names: readonly string[]): string | undefined {
  const fold = (name: string): string => foldName(name.slice(0, 100));
  const edits = names.map((name) => countEdits(fold(key), fold(name)));
  const fewest = Math.min(...edits);
  return fewest <= Math.min(3, key.length / 4) ? names[edits.indexOf(fewest)] : undefined;
}

/** A name as it is compared with a misspelling, in which case, dashes and underscores do not count. */
export function foldName(name: string): string {
  return name.toLowerCase().replaceAll(/[_-]/g, '');
}

/** How many letters must be added, dropped, replaced or swapped with their neighbour to turn one text into the other. */
export function countEdits(from: string, to: string): number {
  const rows = [Array.from({ length: to.length + 1 }, (_, column) => column)];
  for (let i = 1; i <= from.length; i++) {
    const [above, row] = [rows[i - 1]!, [i]];
    for (let j = 1; j <= to.length; j++) {
      const replaced = above[j - 1]! + (from[i - 1] === to[j - 1] ? 0 : 1);
      const isSwap = i > 1 && j > 1 && from[i - 1] === to[j - 2] && from[i - 2] === to[j - 1];
      row.push(Math.min(above[j]! + 1, row[j - 1]! + 1, replaced, isSwap ? rows[i - 2]![j - 2]! + 1 : Infinity));
    }
    rows.push(row);
  }
  return rows.at(-1)!.at(-1)!;
}
