import { randomBytes } from 'node:crypto';
import { describeStrayKeys } from '../agent/stray-keys.ts';
import { checkIsJson } from '../agent/run-context.ts';
import { MEMO_FIELD, type RunMemo } from '../contract/names.ts';
import { checkRunInput, checkSettings, type RunInput } from '../contract/run-input.ts';
import { isChildId } from '../core/children.ts';
import type { Duration } from '../core/duration.ts';
import { invalidInput } from '../core/errors.ts';
import { promptStart } from '../core/run-state.ts';
import { quote } from '../core/text.ts';

/** What a run is to do, and by when. With neither `budget` nor `deadline` it has no time limit. */
export interface RunOptions<Context = unknown> {
  /** It may be left out with `resume`. */
  prompt?: string;
  /** In place of a prompt: a conversation of up to 32 MB, as the AI SDK's `UIMessage`s or `ModelMessage`s. */
  messages?: readonly object[];
  /** Counted from when Temporal accepts the run, queue time and outages included. */
  budget?: Duration;
  /** A date, or an ISO instant with a time zone. */
  deadline?: Date | string;
  /** Overrides the agent's `reserve` for this run. */
  reserve?: Duration | false;
  /** Overrides the agent's `countdown` for this run. */
  countdown?: boolean;
  /** Overrides the agent's `draft` for this run. */
  draft?: boolean | 'auto';
  /** The id of an ended run, whose conversation and artifacts this one starts from. That run stays as it was. */
  resume?: string;
  /**
   * A JSON value for the agent's tools and callbacks. The model never sees it. Default: that of the run in `resume`.
   */
  context?: Context;
  /** Up to 20 keys and values to find the run by. Default: those of the run in `resume`. */
  labels?: Record<string, string>;
  /** The workflow id. It can be used once. Default: a random one. */
  id?: string;
  /**
   * What to do if a run with this `id` exists, open or ended. `'attach'` gives its handle, and leaves the other options
   * unused. Default: `'throw'`.
   */
  ifExists?: 'throw' | 'attach';
  /** The W3C `traceparent` of the span that the run's trace is to join. Default: OpenTelemetry's active span. */
  traceparent?: string;
}

const OPTIONS = Object.keys({
  prompt: true,
  messages: true,
  budget: true,
  deadline: true,
  reserve: true,
  countdown: true,
  draft: true,
  resume: true,
  context: true,
  labels: true,
  id: true,
  ifExists: true,
  traceparent: true,
} satisfies Record<keyof RunOptions, true>);

const RUN_ID = /^[^\p{Cc}\p{Cs}]{1,200}$/u;

/** Checks a run's options before anything starts, and returns what Temporal is sent. */
export function prepareRun(
  agent: string,
  options: RunOptions,
  chat?: { name: string; prompt?: string },
): { id: string; input: RunInput; memo: Record<string, RunMemo> } {
  const {
    id = `run-${randomBytes(5).toString('hex')}`,
    deadline: instant,
    ifExists,
    traceparent: _,
    messages: _messages,
    ...rest
  } = options;
  // The first release ignored an `agent` among the options, as when a caller passes on a request's whole body, so it is
  // still allowed.
  const { agent: _agent, ...named } = options as RunOptions & { agent?: unknown };
  const strays = describeStrayKeys(named, OPTIONS, 'A run has no option');
  if (strays.length > 0) throw invalidInput(strays.join(' '));
  if (typeof id !== 'string' || !RUN_ID.test(id) || id.trim() !== id) {
    throw invalidInput(
      `${quote(id)} cannot be a run's id. Use 1 to 200 printable characters, with no space at either end.`,
    );
  }

  if (isChildId(id)) throw invalidInput(`${quote(id)} has the form of a child run's id. Use another.`);
  if (ifExists != null && ifExists !== 'throw' && ifExists !== 'attach') {
    throw invalidInput("ifExists must be 'throw' or 'attach'.");
  }
  if (ifExists === 'attach' && options.id === undefined) {
    throw invalidInput("ifExists: 'attach' needs an id, by which to know the run again.");
  }
  checkIsJson(options.context);

  const now = Date.now();
  const asked = chat && { messages: chat.name, prompt: promptStart(chat.prompt) };
  const input = { agent, ...rest, ...asked, deadline: instant == null ? undefined : instantText(instant) };
  const deadline = checkRunInput(input, now);
  if (deadline !== null && deadline <= now) {
    throw invalidInput(`deadline ${quote(input.deadline)} has passed. Give a later one, or a budget.`);
  }
  if (deadline !== null) checkSettings(input, deadline - now);
  const limit = deadline !== null && input.deadline == null ? { budgetMs: deadline - now } : { deadline };
  const labels = Object.keys(input.labels ?? {}).length > 0 ? input.labels : undefined;
  const memo = { agent, ...limit, resumes: input.resume, labels, prompt: promptStart(input.prompt) };
  return { id, input: { ...input, labels }, memo: { [MEMO_FIELD]: memo } };
}

export function instantText(instant: Date | string): string {
  return instant instanceof Date ? (instant.toJSON() ?? String(instant)) : instant;
}
