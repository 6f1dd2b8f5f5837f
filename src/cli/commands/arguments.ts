import { InvalidArgumentError } from 'commander';
import { withLabel } from '../../contract/run-input.ts';
import { rootMessage } from '../../core/text.ts';

/** Reads an id argument. No id has a space at either end, but a pasted one may. */
export function runId(value: string): string {
  if (value.trim() === '') throw new InvalidArgumentError('Give the id of a run.');
  return value.trim();
}

/** Reads a path argument. An unset shell variable would otherwise name the whole working directory. */
export function pathArgument(value: string): string {
  if (value === '') throw new InvalidArgumentError('Give a path.');
  return value;
}

/** Reads a path flag that may be repeated. */
export function addPath(value: string, paths: string[] = []): string[] {
  return [...paths, pathArgument(value)];
}

/** Reads a count, whose digits may be grouped in threes, as 200,000 or 200_000. */
export function countArgument(value: string): number {
  const count = /^(\d+|\d{1,3}([,_]\d{3})+)$/.test(value.trim()) ? Number(value.replaceAll(/[,_]/g, '')) : 0;
  if (count < 1 || !Number.isSafeInteger(count)) throw new InvalidArgumentError('Give a whole number from 1 up.');
  return count;
}

/** Reads one of a repeated `--label key=value`. */
export function addLabel(value: string, labels: Record<string, string> = {}): Record<string, string> {
  try {
    return withLabel(labels, value);
  } catch (error) {
    throw new InvalidArgumentError(rootMessage(error));
  }
}
