import { setTimeout as sleep } from 'node:timers/promises';
import type { RunEvent } from '../../client/follow-events.ts';
import type { TimeboxClient } from '../../client/timebox-client.ts';
import { formatDuration } from '../../core/duration.ts';
import { TimeboxError } from '../../core/errors.ts';
import type { EventOf, Purpose, QueuedMessage, LogEvent } from '../../core/events.ts';
import { describeRateLimitWait } from '../../core/run-status.ts';
import { clip, rootMessage } from '../../core/text.ts';
import { commandLine } from './command-line.ts';
import { note } from './terminal.ts';

export type Runs = Pick<TimeboxClient, 'get'>;
/** `path` holds the calls that lead to the event's run. */
export type OnEvent = (event: RunEvent, path: string[]) => void;

/** How long a parent's line about a child's end waits for the child's own last lines, so that they print in order. */
const CHILD_END_TIMEOUT_MS = 500;
const CHILD_START_POLL_MS = 200;
/** The errors of a run that has no record yet. */
const NOT_YET_KNOWN = new Set(['unknown_run', 'server_unreachable']);

/**
 * Writes a line to stderr for each event of interest, with its time since the run's start. A child's lines are
 * indented, and carry the path of its call.
 */
export function showProgress(
  runs: Runs,
  rootId: string,
  { signal, onEvent }: { signal: AbortSignal; onEvent?: OnEvent },
): Promise<void> {
  let startedAt: number | undefined;
  // Every child that uses a model has that model's warnings, and passes them on to its parent.
  const warnings = new Set<string>();

  async function show(runId: string, path: string[]): Promise<void> {
    const children = new Map<string, Promise<void>>();
    const prefix = path.length === 0 ? '' : `${'  '.repeat(path.length)}[${path.join(':')}] `;
    const approveCommand = (call: string): string => commandLine('approve', rootId, [...path, call].join(':'));
    let isPhased = false;
    let round = 1;

    for await (const event of eventsOnceStarted(runs, runId, signal)) {
      onEvent?.(event, path);
      if (event.type === 'text' || (event.type === 'warning' && warnings.has(event.text))) continue;
      if (event.type === 'warning') warnings.add(event.text);
      startedAt ??= event.at;
      isPhased ||= event.type === 'phase_started';
      if (event.type === 'phase_started') round = event.round ?? 1;
      if (event.type === 'tool_call_ended') await Promise.race([children.get(event.id), sleep(CHILD_END_TIMEOUT_MS)]);
      const line = describeEvent(event, { isPhased, round, approveCommand });
      if (line) note(`[${((event.at - startedAt) / 1000).toFixed(1).padStart(5)}s] ${prefix}${line}`);
      if (event.type === 'tool_call_started' && event.runId) {
        children.set(event.id, show(event.runId, [...path, event.id]).catch(noteFailure));
      }
    }
  }

  return show(rootId, []).catch(noteFailure);
}

/** A parent may record a child's call before Temporal has started the child. */
async function* eventsOnceStarted(runs: Runs, runId: string, signal: AbortSignal): AsyncGenerator<RunEvent, void> {
  while (!signal.aborted) {
    try {
      return yield* runs.get(runId).events({ signal });
    } catch (error) {
      if (!(error instanceof TimeboxError && NOT_YET_KNOWN.has(error.code))) throw error;
      await sleep(CHILD_START_POLL_MS);
    }
  }
}

function noteFailure(error: unknown): void {
  note(`Cannot show progress: ${rootMessage(error)}`);
}

const MAX_MESSAGE_LENGTH = 200;

const PURPOSES: Record<Purpose, string> = {
  step: 'asking the model',
  answer: 'last turn, asking for the answer with tools off',
  conclusion: 'out of steps, asking the model to conclude',
  draft: 'asking for a draft of the answer, with tools off',
  compaction: 'compacting the conversation',
};

const MESSAGES: Record<QueuedMessage['kind'], string> = {
  steer: 'message',
  extension: 'notice',
  correction: 'correction',
};

interface EventContext {
  /** Whether the run's calls are its phases. */
  isPhased: boolean;
  /** The round of the latest phase to start. */
  round: number;
  approveCommand(callId: string): string;
}

function roundLabel({ round }: EventContext): string {
  return round > 1 ? ` (round ${round})` : '';
}

/** Returns a line of progress, or `undefined` for an event that a person need not see. */
function describeEvent(event: LogEvent, context: EventContext): string | undefined {
  switch (event.type) {
    case 'run_started':
      return `agent ${event.agent}, ${describeTimeLeft(event)}`;
    case 'deadline_moved':
      return `deadline moved: ${describeTimeLeft(event)}`;
    case 'finish_requested':
      return 'asked to finish';
    case 'message_queued':
      return `${MESSAGES[event.kind]}: ${clip(event.text, MAX_MESSAGE_LENGTH)}`;
    case 'message':
      return event.kind === 'notice' ? `notice: ${event.text}` : undefined;
    case 'model_call_started':
      return `${event.purpose === 'draft' ? '' : `step ${event.step}: `}${PURPOSES[event.purpose]}${event.fallback ? ` (fallback ${event.fallback})` : ''}`;
    case 'model_call_succeeded':
      return event.unfinished === 'length' ? "the reply ran into the model's output limit" : undefined;
    case 'waiting_for_provider': {
      const next = formatDuration(event.retryAt - event.at);
      return `waiting for the provider, which has been failing since ${new Date(event.since).toISOString()}; next try in ${next}`;
    }
    case 'waiting_for_rate_limit':
      return `waiting for a rate limit: ${describeRateLimitWait(event)}`;
    case 'rate_limit_passed':
      return 'the wait for the rate limit is over';
    case 'model_call_skipped':
      return `going on without the ${event.purpose}`;
    case 'draft_written':
      return 'draft kept';
    case 'warning':
      return `warning: ${event.text}`;
    case 'model_call_failed':
      return `model call failed: ${event.failure.message}`;
    case 'model_call_cut':
      return `model call cut (${event.reason})`;
    case 'phase_started':
      return `phase ${event.step} ${event.name}${roundLabel(context)}: started`;
    case 'approval_requested':
      return `tool ${event.id} ${event.name}: needs approval for ${event.input}. To approve: ${context.approveCommand(event.id)}`;
    case 'approval_decided':
      return event.approved ? `tool ${event.id}: approved` : undefined;
    case 'tool_call_started':
      return context.isPhased ? undefined : `tool ${event.id} ${event.name}: started`;
    case 'tool_call_ended': {
      const call = context.isPhased ? `phase ${Number.parseInt(event.id)}` : `tool ${event.id}`;
      return `${call} ${event.name}${roundLabel(context)}: ${event.state}${event.reason ? ` (${event.reason})` : ''}`;
    }
    case 'outage':
      return `waited ${formatDuration(event.to - event.from)} for a worker`;
    default:
      return undefined;
  }
}

function describeTimeLeft({ deadline, at }: EventOf<'run_started' | 'deadline_moved'>): string {
  return deadline === null ? 'no deadline' : `${formatDuration(deadline - at)} to the deadline`;
}
