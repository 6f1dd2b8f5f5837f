// What a caller asks of a batch: its options and inputs, their checks, and what makes two calls the same batch.
import { createHash } from 'node:crypto';
import type { Agent } from '../agent/agent.ts';
import { isModel } from '../agent/model.ts';
import { checkIsJson } from '../agent/run-context.ts';
import { BATCH_INDEX_LABEL, BATCH_LABEL } from '../contract/names.ts';
import { checkLabels, MAX_LABELS, settingsOf } from '../contract/run-input.ts';
import { resolveDeadline } from '../core/budget.ts';
import type { Duration } from '../core/duration.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { instantText, prepareRun, type RunOptions } from './run-options.ts';

/** The labels that say which batch a run belongs to, and the index of its input. */
export function batchLabels(batch: string, index: number): Record<string, string> {
  return { [BATCH_LABEL]: batch, [BATCH_INDEX_LABEL]: String(index) };
}

/** Returns `undefined` for a run that is of no batch, even if its user has labelled it `batch`. */
export function placeInBatch(labels: Record<string, string> = {}): { batch: string; index: string } | undefined {
  const { [BATCH_LABEL]: batch, [BATCH_INDEX_LABEL]: index } = labels;
  return batch === undefined || index === undefined ? undefined : { batch, index };
}

/** The most inputs in one batch. A batch keeps every result in memory. */
export const MAX_BATCH_INPUTS = 10_000;

const DEFAULT_CONCURRENCY = 8;
const MAX_CONCURRENCY = 1000;
const BATCH_ID = /^[^\p{Cc}\p{Cs}]{1,100}$/u;
const INPUT_FIELDS = ['prompt', 'context', 'labels', 'id'];
const OPTIONS = 'budget deadline concurrency id ifEnded context labels reserve countdown draft'.split(' ');

/**
 * A prompt, alone or with what its run is given. `id` is the caller's own name for it, and comes back in its result.
 */
export type BatchInput<Context = unknown> =
  | string
  | { prompt: string; context?: Context; labels?: Record<string, string>; id?: string | number };

/** How the inputs of a batch are run. With neither `budget` nor `deadline` it has no time limit. */
export interface BatchOptions<Context = unknown> extends Pick<RunOptions, 'reserve' | 'countdown' | 'draft'> {
  /** For the whole batch, counted from its first start. A call that carries a batch on does not renew it. */
  budget?: Duration;
  /** A date, or an ISO instant with a time zone. */
  deadline?: Date | string;
  /** How many runs are open at once. Default: 8. */
  concurrency?: number;
  /** Default: one made from the agent and the inputs, so that the same call finds the same batch. */
  id?: string;
  /**
   * What to do if this batch is already over: give its results again (`'replay'`), run the inputs that have no answer
   * (`'retry'`), or run them all (`'restart'`). A batch that is not over is always carried on. Default: `'replay'`.
   */
  ifEnded?: 'replay' | 'retry' | 'restart';
  /** The context for the inputs that have none of their own. */
  context?: Context;
  /** Labels for every run. An input's own label wins if it has the same key. */
  labels?: Record<string, string>;
}

/** An input as its run gets it, or the reason why it can have no run. */
export type BatchTask = { prompt: string; context?: unknown; labels: Record<string, string> } | { error: string };

export interface BatchRequest {
  id: string;
  /** The same for two calls only if they ask the same of the same agent. */
  fingerprint: string;
  agent: Agent | string;
  inputs: BatchInput[];
  tasks: BatchTask[];
  options: BatchOptions & { concurrency: number; deadline?: string };
}

/**
 * Checks a batch before anything starts. It throws for a fault of the whole batch, while a fault of one input only
 * fails that input. `sources` is anything else that decides the answers and cannot be read from the agent, such as the
 * documents' paths.
 */
export function prepareBatch(
  agent: Agent | string,
  given: Iterable<BatchInput | TimeboxError>,
  options: BatchOptions = {},
  sources?: unknown,
): BatchRequest {
  const checked = checkBatchOptions(options);
  const inputs = listInputs(given);
  const tasks = inputs.map((input) => taskOf(input, options));
  const hash = createHash('sha256').update(JSON.stringify([fingerprintFieldsOf(agent), sources]));
  for (const task of tasks) hash.update(JSON.stringify('error' in task ? null : task));
  const fingerprint = hash.digest('hex');
  const id = options.id ?? `batch-${fingerprint.slice(0, 12)}`;
  return { id, fingerprint, agent, inputs: inputs as BatchInput[], tasks, options: checked };
}

export function checkBatchOptions(options: BatchOptions): BatchRequest['options'] {
  const stray = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (stray !== undefined) throw invalidInput(`A batch has no option ${quote(stray)}. Use ${OPTIONS.join(', ')}.`);
  const { id, ifEnded = 'replay', concurrency = DEFAULT_CONCURRENCY, budget, reserve, countdown, draft } = options;
  if (id !== undefined && (typeof id !== 'string' || !BATCH_ID.test(id) || id.trim() !== id)) {
    throw invalidInput(
      `${quote(id)} cannot be a batch's id. Use 1 to 100 printable characters, with no space at either end.`,
    );
  }
  if (!Number.isInteger(concurrency) || concurrency < 1 || concurrency > MAX_CONCURRENCY) {
    throw invalidInput(`concurrency must be a whole number from 1 to ${MAX_CONCURRENCY}.`);
  }
  if (!['replay', 'retry', 'restart'].includes(ifEnded)) {
    throw invalidInput("ifEnded must be 'replay', 'retry' or 'restart'.");
  }
  const deadline = options.deadline == null ? undefined : instantText(options.deadline);
  resolveDeadline({ budget, deadline }, Date.now());
  settingsOf({ agent: '', reserve, countdown, draft });
  checkIsJson(options.context);
  checkBatchLabels(options.labels);
  return { ...options, concurrency, deadline };
}

function listInputs<Input>(given: Iterable<Input>): Input[] {
  if (typeof given === 'string' || typeof given?.[Symbol.iterator] !== 'function') {
    throw invalidInput('The inputs must be a list, since time is shared out by their number. Give an array.');
  }
  const inputs: Input[] = [];
  for (const input of given) {
    if (inputs.push(input) > MAX_BATCH_INPUTS) {
      throw invalidInput(`There are over ${MAX_BATCH_INPUTS} inputs. Split them into several batches.`);
    }
  }
  return inputs;
}

/** An error in the place of an input stands for a row of a file that could not be read. */
function taskOf(input: BatchInput | TimeboxError, shared: BatchOptions): BatchTask {
  if (input instanceof TimeboxError) return { error: input.message };
  const fields = typeof input === 'string' ? { prompt: input } : input;
  try {
    if (typeof fields !== 'object' || fields === null || Array.isArray(fields)) {
      throw invalidInput(`${quote(input)} is not an input. Give a prompt, or an object like {"prompt": "TEXT"}.`);
    }
    const stray = Object.keys(fields).find((name) => !INPUT_FIELDS.includes(name));
    if (stray !== undefined)
      throw invalidInput(`An input has no field ${quote(stray)}. Use ${INPUT_FIELDS.join(', ')}.`);
    if (fields.prompt != null && typeof fields.prompt !== 'string') {
      throw invalidInput(`The prompt is ${quote(fields.prompt)}, which is not text. Give a string.`);
    }
    checkBatchLabels(fields.labels);
    const labels = { ...shared.labels, ...fields.labels };
    checkBatchLabels(labels);
    const task = { prompt: fields.prompt, context: fields.context ?? shared.context, labels };
    prepareRun('unloaded', { ...task, labels: { ...labels, ...batchLabels('', 0) } });
    // The run may start an hour from now, and the caller may have changed its object by then.
    return JSON.parse(JSON.stringify(task)) as BatchTask;
  } catch (error) {
    if (!(error instanceof TimeboxError)) throw error;
    return { error: error.message };
  }
}

function checkBatchLabels(labels: Record<string, string> | undefined): void {
  if (labels == null) return;
  checkLabels(labels);
  if (Object.hasOwn(labels, BATCH_LABEL)) {
    throw invalidInput(`The label "${BATCH_LABEL}" holds the batch's id. Use another key, or give the batch an id.`);
  }
  const most = MAX_LABELS - Object.keys(batchLabels('', 0)).length;
  if (Object.keys(labels).length > most)
    throw invalidInput(`A batch labels its runs too, so give at most ${most} labels.`);
}

/**
 * The settings of an agent that go into a batch's fingerprint. Someone who edits the instructions and runs the same
 * program again wants new answers, and would otherwise get the old batch's.
 */
function fingerprintFieldsOf(agent: Agent | string): unknown {
  if (typeof agent === 'string') return agent;
  const { name, model, instructions, tools = {}, phases, maxSteps, maxTokens, maxCost } = agent;
  return {
    name,
    model: isModel(model) ? model.modelId : undefined,
    instructions: typeof instructions === 'string' ? instructions : undefined,
    tools: Object.keys(tools).sort(),
    phases: phases?.map((phase) => fingerprintFieldsOf(phase.agent)),
    maxSteps,
    maxTokens,
    maxCost,
  };
}
