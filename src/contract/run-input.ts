import { resolveDeadline } from '../core/budget.ts';
import type { Duration } from '../core/duration.ts';
import { invalidInput } from '../core/errors.ts';
import type { RunSettings } from '../core/policy.ts';
import { parseReserve } from '../core/reserve.ts';
import { quote } from '../core/text.ts';

/** The input of the `agentRun` workflow: plain JSON that any Temporal client can send. */
export interface RunInput {
  /** The name of an agent that the worker has. */
  agent: string;
  /** It may be left out with `resume`. */
  prompt?: string;
  /**
   * The name under which a client has stored a conversation in the run's record. `prompt` is then only the start of its
   * last user message, for lists.
   */
  messages?: string;
  /** Counted from when Temporal accepts the run. */
  budget?: Duration;
  /** An ISO instant with a time zone. */
  deadline?: string;
  /** This and the next two override the agent's own settings. */
  reserve?: Duration | false;
  countdown?: boolean;
  draft?: boolean | 'auto';
  /** The id of an ended run, whose conversation and artifacts this one starts from. */
  resume?: string;
  /** Any JSON value, for the agent's tools and callbacks. Default: that of the run in `resume`. */
  context?: unknown;
  /** Keys and values to find the run by. */
  labels?: Record<string, string>;
}

const FIELDS = [
  'agent',
  'prompt',
  'messages',
  'budget',
  'deadline',
  'reserve',
  'countdown',
  'draft',
  'resume',
  'context',
  'labels',
];

/** At three bytes a character, a prompt of this length still fits in one of Temporal's 2 MB payloads. */
export const MAX_PROMPT_LENGTH = 300_000;

/** The longest context, as JSON. The context and the prompt go into the same payload. */
export const MAX_CONTEXT_LENGTH = 64_000;

export const MAX_LABELS = 20;
const LABEL_KEY = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_./:-]{0,63}$/u;
const LABEL_VALUE = /^[^\p{Cc}\p{Cs}]{0,256}$/u;

/** Checks input that may come from any client, and returns the run's deadline. */
export function checkRunInput(input: RunInput, startedAt: number): number | null {
  if (typeof input?.agent !== 'string') {
    throw invalidInput('A run needs input like {"agent": "NAME", "prompt": "TEXT", "budget": "90m"}.');
  }
  const stray = Object.keys(input).find((field) => !FIELDS.includes(field));
  if (stray !== undefined) throw invalidInput(`A run has no option ${quote(stray)}. Use ${FIELDS.join(', ')}.`);
  if (input.resume != null && (typeof input.resume !== 'string' || input.resume === '')) {
    throw invalidInput('resume must be the id of a run.');
  }
  if (input.messages != null && (typeof input.messages !== 'string' || !/^[\da-f]{16}$/.test(input.messages))) {
    throw invalidInput(
      "messages go to the store, and not through Temporal. Start the run with Timebox's client or API.",
    );
  }
  if ((input.resume ?? input.messages) == null || input.prompt != null) checkPrompt(input.prompt);
  if (JSON.stringify(input.context ?? null).length > MAX_CONTEXT_LENGTH) {
    throw invalidInput(
      `The context is over ${MAX_CONTEXT_LENGTH} characters of JSON. Give an id, and let a tool look the rest up.`,
    );
  }
  if (input.labels != null) checkLabels(input.labels);

  const deadline = resolveDeadline(input, startedAt);
  // An outage can hold a start up while a deadline that is an instant comes nearer, so that a reserve which fitted when
  // the caller asked no longer does. Such a run is not refused: it answers at once.
  checkSettings(input, input.deadline == null && deadline !== null ? deadline - startedAt : Infinity);
  return deadline;
}

/** Checks the settings of a run that has `budgetMs` to its deadline. */
export function checkSettings(input: RunInput, budgetMs: number): void {
  if (!reserveFits(input, budgetMs)) {
    throw invalidInput(`reserve ${quote(input.reserve)} leaves no time for work. Make it shorter than the budget.`);
  }
}

export function reserveFits(input: RunInput, budgetMs: number): boolean {
  const { reserve } = settingsOf(input);
  return typeof reserve !== 'number' || reserve < budgetMs;
}

export function settingsOf({ reserve, countdown, draft }: RunInput): RunSettings {
  if (countdown != null && typeof countdown !== 'boolean') throw invalidInput('countdown must be true or false.');
  if (draft != null && typeof draft !== 'boolean' && draft !== 'auto') {
    throw invalidInput("draft must be true, false or 'auto'.");
  }
  return {
    ...(reserve != null && { reserve: parseReserve(reserve) }),
    ...(countdown != null && { countdown }),
    ...(draft != null && { draft }),
  };
}

/**
 * Throws if `labels` are not valid. The workflow runs this check again at each replay, so a later release must accept
 * all that this one does.
 */
export function checkLabels(labels: Record<string, string>): void {
  if (Object.prototype.toString.call(labels) !== '[object Object]') {
    throw invalidInput('labels must be an object of strings, like {"team": "search"}.');
  }
  const entries = Object.entries(labels);
  if (entries.length > MAX_LABELS)
    throw invalidInput(`There are ${entries.length} labels. Give at most ${MAX_LABELS}.`);
  for (const [key, value] of entries) {
    if (!LABEL_KEY.test(key)) {
      throw invalidInput(
        `${quote(key)} cannot be a label's key. Use 1 to 64 letters, digits and _ . / : -, starting with a letter or a digit.`,
      );
    }
    if (typeof value !== 'string' || !LABEL_VALUE.test(value)) {
      throw invalidInput(
        `Label ${quote(key)} cannot be ${quote(value)}. Use a string of at most 256 printable characters, on one line.`,
      );
    }
  }
}

/** `labels` and one more, which is written as `key=value`. */
export function withLabel(labels: Record<string, string>, pair: string): Record<string, string> {
  const [, key, value = ''] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
  if (key === undefined) throw invalidInput(`${quote(pair)} is not a label. Write it as key=value, like team=search.`);
  if (Object.hasOwn(labels, key) && labels[key] !== value) {
    throw invalidInput(`Label ${quote(key)} is given twice. A run has one value for each key, so give one.`);
  }
  const all = { ...labels, [key]: value };
  checkLabels(all);
  return all;
}

function checkPrompt(prompt: unknown): void {
  if (typeof prompt !== 'string' || prompt.trim() === '') {
    throw invalidInput('The prompt is empty. Say what the agent should do.');
  }
  if (prompt.length > MAX_PROMPT_LENGTH) {
    throw invalidInput(`The prompt is over ${MAX_PROMPT_LENGTH} characters. Let a tool read the long part.`);
  }
}
