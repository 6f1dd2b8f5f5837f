import type { Model } from '../index.ts';

/**
 * `phases` plans, investigates and writes, in rounds. `loop` is one agent, and `small` one with the simplest prompt.
 */
export const METHODS = ['phases', 'loop', 'small'] as const;

export type Method = (typeof METHODS)[number];

/** With a smaller budget, planning and passing work between phases would take much of the time. */
const LEAST_MS_FOR_PHASES = 10 * 60_000;
const MOST_PARAMETERS_OF_SMALL = 9e9;
const RESULTS_FOR_SMALL_MODEL = 3;

/** Open models have their size in their id, as `qwen3:4b` or `granite-4.0-350m`. */
const SIZE = /(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])/i;

export function chooseMethod(model: Model | undefined, budgetMs: number | undefined): Method {
  const [, amount, unit] = SIZE.exec(model?.modelId ?? '') ?? [];
  const parameters = Number(amount) * (unit?.toLowerCase() === 'b' ? 1e9 : 1e6);
  // A "1m" in an id is a context length and not a size, so a figure under 100 million is ignored.
  if (parameters >= 1e8 && parameters <= MOST_PARAMETERS_OF_SMALL) return 'small';
  return budgetMs !== undefined && budgetMs >= LEAST_MS_FOR_PHASES ? 'phases' : 'loop';
}

/**
 * A small model has a small window and reads slowly, so a search gives it few passages. Others get the usual number.
 */
export function maxResultsFor(method: Method): number | undefined {
  return method === 'small' ? RESULTS_FOR_SMALL_MODEL : undefined;
}
