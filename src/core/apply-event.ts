import { needsCompaction } from './compaction.ts';
import { isStep } from './continuation.ts';
import type { EventOf, RequestedCall, LogEvent } from './events.ts';
import { withFinding } from './partial-work.ts';
import { isSetAside, withPhaseEnded, withPhaseStarted, withUserMessage } from './phases.ts';
import { addLatency } from './reserve.ts';
import { missesAfterReply, withFailure } from './retry.ts';
import { abridge, promptStart, toolCallId, type OpenCall, type RunState, type ToolCallStatus } from './run-state.ts';
import { estimateTokens } from './text.ts';
import { accountTime } from './time-account.ts';
import { addUsage, type Usage } from './usage.ts';

type Changes = Partial<RunState>;

/**
 * Returns a run's state after one more event. The workflow, readers of the record and the page all use this function.
 */
export function applyEvent(state: RunState, event: LogEvent): RunState {
  return { ...state, time: accountTime(state, event), ...changesOf(state, event) };
}

/**
 * Like `applyEvent`, for a caller that needs only the latest tool calls. Old calls are dropped between steps, so that
 * an event late in a long run costs no more than an early one.
 */
export function applyEventAbridging(state: RunState, event: LogEvent): RunState {
  return applyEvent(event.type === 'model_call_started' ? abridge(state) : state, event);
}

/**
 * Applies many events, in linear time. Each tool event copies the list of calls, which over thousands of steps would
 * take seconds, so the calls of finished steps are set aside until the end.
 */
export function applyEvents(from: RunState, events: LogEvent[]): RunState {
  const finished: ToolCallStatus[][] = [];
  let state = from;
  for (const event of events) {
    if (event.type === 'model_call_started' && state.openCalls.length === 0) {
      finished.push(state.toolCalls);
      state = { ...state, toolCalls: [] };
    }
    state = applyEvent(state, event);
  }
  const [earliest, ...later] = [...finished, state.toolCalls];
  return { ...state, toolCalls: earliest.concat(later.flat()) };
}

function changesOf(state: RunState, event: LogEvent): Changes {
  switch (event.type) {
    case 'run_started':
    case 'waiting_for_provider':
      return {};
    case 'agent_opened':
      return { policy: event.policy, contextTokens: event.contextTokens, progressAt: event.at };
    case 'message_queued':
      return queueMessage(state, event);
    case 'message':
      return addMessage(state, event);
    case 'deadline_moved':
      return { deadline: event.deadline };
    case 'finish_requested':
      return { finishing: true, finishAskedAt: event.at };
    case 'model_call_started':
      return { modelCall: { number: event.call, purpose: event.purpose, fallback: event.fallback ?? 0, isOpen: true } };
    case 'model_call_succeeded':
      return addReply(state, event);
    case 'model_call_failed':
      return addFailure(state, event);
    case 'model_call_cut':
      return { ...closeModelCall(state, event.usage), ...endDraftTry(state, event.at) };
    case 'waiting_for_rate_limit':
      return { rateLimitWait: { model: event.model, cause: event.cause, since: event.at }, progressAt: event.at };
    case 'rate_limit_passed':
      return { rateLimitWait: undefined, progressAt: event.at };
    case 'model_call_skipped':
      return {
        failures: [],
        compacted: state.compacted || event.purpose === 'compaction',
        ...endDraftTry(state, event.at),
      };
    case 'draft_written': {
      const { type: _, at, writtenAt = at, ...draft } = event;
      return { draft: { ...draft, at: writtenAt } };
    }
    case 'warning':
      return { warnings: [...(state.warnings ?? []), event.text] };
    case 'phase_started':
      return {
        ...openStep(state, event.step, [{ name: event.name, timeoutMs: 0, child: { agent: event.name, prompt: '' } }]),
        ...(event.round !== undefined && { round: withPhaseStarted(state, event) }),
      };
    case 'approval_requested': {
      const timeoutMs = state.openCalls.find(({ id }) => id === event.id)?.approval?.timeoutMs;
      const expiresAt = timeoutMs === undefined ? undefined : event.at + timeoutMs;
      return updateCall(state, event.id, { state: 'awaiting_approval' }, { expiresAt });
    }
    case 'approval_decided': {
      const decision = { approved: event.approved, reason: event.reason };
      return { ...updateCall(state, event.id, { state: 'queued' }, { decision }), progressAt: event.at };
    }
    case 'tool_call_started':
      return updateCall(state, event.id, { state: 'running', ...(event.runId && { runId: event.runId }) });
    case 'tool_call_ended':
      return endCall(state, event);
    case 'outage':
      return { progressAt: Math.max(state.progressAt, event.to) };
    case 'run_ended': {
      const { type: _type, status: _status, at, ...stop } = event;
      return { stop, endedAt: at };
    }
  }
}

function queueMessage(state: RunState, { kind, text, at }: EventOf<'message_queued'>): Changes {
  return {
    inbox: [...state.inbox, { kind, text }],
    ...(kind === 'extension' && { noticed: false, noticeFrom: at }),
    ...(kind === 'correction' && { invalidOutputs: state.invalidOutputs + 1 }),
  };
}

function addMessage(state: RunState, { kind, text }: EventOf<'message'>): Changes {
  const queued = state.inbox.findIndex((message) => message.kind === kind);
  return {
    inbox: state.inbox.filter((_, index) => index !== queued),
    ...(kind === 'prompt' && { prompt: promptStart(text) }),
    ...(kind === 'steer' && state.round && { round: withUserMessage(state) }),
    noticed: state.noticed || kind === 'notice',
    counted: state.counted || kind === 'countdown',
    contextTokens: state.contextTokens + estimateTokens(text),
  };
}

function closeModelCall(state: RunState, usage: Usage | undefined): Changes {
  return {
    modelCall: { ...state.modelCall, isOpen: false },
    usage: addUsage(state.usage, usage),
    ...(state.rateLimitWait && { rateLimitWait: undefined }),
  };
}

function addReply(state: RunState, event: EventOf<'model_call_succeeded'>): Changes {
  const { toolCalls, contextTokens, usage, unfinished: why } = event;
  const { purpose } = state.modelCall;
  const replied = {
    ...closeModelCall(state, usage),
    lastReply: event.call,
    lastSaid: event.isSilent || purpose === 'compaction' ? state.lastSaid : event.call,
    failures: [],
    misses: missesAfterReply(state),
    ...addAnsweredBy(state, event.address === undefined ? [] : [event.address]),
    latency: addLatency(state.latency, { purpose, ms: event.elapsedMs, outputTokens: usage.outputTokens }),
    contextTokens,
    progressAt: event.at,
  };
  if (purpose === 'compaction') return { ...replied, compacted: true };

  const pieces = (state.unfinished?.pieces ?? 0) + (why === 'pause' ? 0 : 1);
  const unfinished = why && { why, call: event.call, pieces };
  if (!isStep(purpose, why)) return { ...replied, unfinished, ...endDraftTry(state, event.at) };

  const isInvalid = toolCalls.length > 0 && toolCalls.every(({ problem }) => problem !== undefined);
  return {
    ...replied,
    ...openStep(state, state.steps + 1, toolCalls),
    unfinished,
    invalidReplies: isInvalid ? state.invalidReplies + 1 : 0,
    counted: false,
    compacted: false,
    overflows: 0,
  };
}

function addFailure(state: RunState, { failure, at }: EventOf<'model_call_failed'>): Changes {
  const { purpose, fallback } = state.modelCall;
  const { workarounds = {} } = state;
  const { workaround, shorter } = failure;
  return {
    ...closeModelCall(state, failure.usage),
    failures: withFailure(state, { ...failure, at, fallback }),
    ...(workaround && { workarounds: { ...workarounds, [fallback]: [...(workarounds[fallback] ?? []), workaround] } }),
    ...addAnsweredBy(state, failure.address === undefined || failure.isUnreachable ? [] : [failure.address]),
    overflows: state.overflows + (needsCompaction(failure) && purpose !== 'draft' ? 1 : 0),
    ...(shorter && { room: shorter.room, contextTokens: Math.max(0, state.contextTokens - shorter.savedTokens) }),
  };
}

function endDraftTry({ modelCall, steps }: RunState, at: number): Changes {
  return modelCall.purpose === 'draft' ? { lastDraftTry: { at, step: steps } } : {};
}

function addAnsweredBy({ answeredBy = [] }: RunState, addresses: string[] = []): Changes {
  return addresses.length > 0 ? { answeredBy: [...new Set([...answeredBy, ...addresses])] } : {};
}

function openStep(state: RunState, steps: number, calls: RequestedCall[]): Changes {
  const openCalls = calls.map((call, index): OpenCall => ({ ...call, id: toolCallId(steps, index), state: 'queued' }));
  const listed = openCalls.map(({ id, name, state: queued }) => ({ id, name, state: queued }));
  return { steps, openCalls, toolCalls: [...state.toolCalls, ...listed] };
}

function updateCall(
  { toolCalls, openCalls }: RunState,
  id: string,
  listed: Pick<ToolCallStatus, 'runId'> & Pick<OpenCall, 'state'>,
  open: Partial<OpenCall> = {},
): Changes {
  return {
    toolCalls: toolCalls.map((call) => (call.id === id ? { ...call, ...listed } : call)),
    openCalls: openCalls.map((call) => (call.id === id ? { ...call, ...open, state: listed.state } : call)),
  };
}

function endCall(state: RunState, event: EventOf<'tool_call_ended'>): Changes {
  const usage = addUsage(state.usage, event.usage);
  const ending: Partial<ToolCallStatus> = {
    state: event.state,
    ...(event.forced && { forced: true }),
    ...(isSetAside(state, event) && { setAside: true }),
  };
  return {
    toolCalls: state.toolCalls.map((call) => (call.id === event.id ? { ...call, ...ending } : call)),
    openCalls: state.openCalls.filter(({ id }) => id !== event.id),
    findings: withFinding(state.findings, event),
    ...addAnsweredBy(state, event.answeredBy),
    usage,
    ...(state.round && { round: withPhaseEnded({ ...state, usage }, event) }),
    contextTokens: state.contextTokens + (event.tokens ?? estimateTokens(event.text ?? '')),
    progressAt: event.at,
  };
}
