// What each run of a campaign is to do. All of it follows from the run's id, so timing changes no run's plan.
import { createHash } from 'node:crypto';

/** A run's id. The campaign chooses a single run's, and Timebox chooses those of children and of a batch's runs. */
export type Label = string;

export interface CallInput {
  /** `LABEL:STEP.INDEX`, which is also a child's label. */
  prompt: string;
  ms: number;
  /** The tool kills its worker just after its effect, the first time that it runs. */
  crashes?: boolean;
}

/** The random part that Timebox puts in the ids of a batch's runs. */
const NONCE = /(?<=-batch\d*)-[\da-f]{6}/;

/** A number from 0 to 1 that depends on the key alone. */
export function chance(...key: unknown[]) {
  return createHash('sha256').update(key.join(' ').replace(NONCE, '')).digest().readUInt32BE() / 2 ** 32;
}

export function pick<Option>(options: readonly Option[], ...key: unknown[]) {
  return options[Math.floor(chance(...key) * options.length)]!;
}

/**
 * Every campaign opens with these, which leave nothing to chance. Each is where one planted fault is sure to show.
 *
 * - `crash`: a tool kills its worker just after its effect.
 * - `fragments`: the answer stops half way in each of the ways that it can, and then comes whole.
 * - `draft`: the provider refuses the run for good once it has written a draft.
 * - `overload`: the first request gets a 503.
 * - `silence`: the model never answers.
 * - `batch`: a batch whose runs answer at once.
 */
const SET_PIECES = ['crash', 'fragments', 'draft', 'overload', 'silence', 'batch'] as const;
export type SetPiece = (typeof SET_PIECES)[number];

const RUNS_PER_BATCH = 20;
export const BATCH_INPUTS = 6;
/** With these, a draft is due after the one tool call of the set piece `draft`. */
export const DRAFT_AT = [0.02, 0.15, 0.4];
const SET_PIECE_BUDGET_MS = 120_000;

export const labelOf = (seed: number, name: SetPiece | number): Label => `chaos-${seed}-${name}`;
export const rootOf = (label: Label) => label.split(':')[0]!;
export const isChild = (label: Label) => label.includes(':');
/** Whether this is the id of a batch, of one of its runs, or of a child of those. */
export const isOfBatch = (label: Label) => label.includes('-batch');
export const setPieceOf = (label: Label) => SET_PIECES.find((name) => label.split('-')[2] === name);

/** The ids of the runs from `from` up to `to`. Among every twenty there is also the id of a batch. */
export function jobsOf(seed: number, from: number, to: number): Label[] {
  const indexes = Array.from({ length: to - from }, (_, offset) => from + offset);
  return indexes.flatMap((index) => {
    const piece = SET_PIECES[index];
    if (piece === 'batch') return [labelOf(seed, index), labelOf(seed, piece)];
    return [labelOf(seed, piece ?? index), ...(index % RUNS_PER_BATCH === 10 ? [`chaos-${seed}-batch${index}`] : [])];
  });
}

/** The options of a run, or of a batch. */
export function optionsOf(id: Label) {
  const piece = setPieceOf(id);
  if (piece) return { id, budget: piece === 'silence' ? 5000 : SET_PIECE_BUDGET_MS, draft: piece === 'draft' };
  const budgets = isOfBatch(id) ? [20_000, 40_000, 60_000] : [4000, 8000, 15_000, 25_000, 40_000, 60_000];
  return {
    id,
    budget: pick(budgets, id, 'budget'),
    reserve: pick([false, false, 'auto', 3000] as const, id, 'reserve'),
    draft: pick([true, true, false], id, 'draft'),
  };
}

export const decisionOn = (call: string) =>
  pick(['approve', 'approve', 'approve', 'deny', 'ignore'] as const, call, 'decision');

/** The tool calls of a step. With none, the step is the run's answer. */
export function callsOf(label: Label, step: number): { name: string; input: CallInput }[] {
  const piece = setPieceOf(label);
  if (piece) {
    const prompt = `${label}:1.1`;
    if (step === 1 && piece === 'crash') return [{ name: 'mail', input: { prompt, ms: 0, crashes: true } }];
    const ms = DRAFT_AT[0]! * SET_PIECE_BUDGET_MS;
    return step === 1 && piece === 'draft' ? [{ name: 'look', input: { prompt, ms } }] : [];
  }

  if (step > pick(isChild(label) ? [1, 2] : [1, 2, 3, 4, 6], label, 'steps')) return [];
  // Nobody watches a batch's runs for approvals.
  const names = ['mail', 'mail', 'look', 'look', isOfBatch(label) ? 'look' : 'pay', ...(isChild(label) ? [] : ['ask'])];
  return Array.from({ length: pick([1, 1, 2, 3], label, step, 'calls') }, (_, index) => {
    const prompt = `${label}:${step}.${index + 1}`;
    return { name: pick(names, prompt, 'tool'), input: { prompt, ms: pick([0, 100, 500, 1500, 4000], prompt, 'ms') } };
  });
}
