import { applyEventAbridging } from '../../core/apply-event.ts';
import { callPath } from '../../core/children.ts';
import type { EventOf, LogEvent } from '../../core/events.ts';
import { initialState, toolCallId, type RunState } from '../../core/run-state.ts';
import { describeRateLimitWait } from '../../core/run-status.ts';
import { addUsage, NO_USAGE, type Usage } from '../../core/usage.ts';

/** A message of the stream of a run's tree. */
export type TreeEvent = (LogEvent | { type: 'text'; call: number; text: string }) & { path: string };

/** Something that took time. `to` is absent while it goes on. */
interface Timed {
  key: string;
  run: Run;
  from: number;
  to?: number;
}

export interface ModelCall extends Timed {
  kind: 'model';
  started: EventOf<'model_call_started'>;
  ended?: EventOf<'model_call_succeeded' | 'model_call_failed' | 'model_call_cut'>;
  /** What has streamed since the page opened. */
  text: string;
  /** The call whose text this one carries on, after a limit on the model's output cut it. */
  continues?: ModelCall;
}

/** A call of a tool, a sub-agent or a phase. Until it starts, `from` is when it was asked for. */
export interface ToolCall extends Timed {
  kind: 'tool';
  id: string;
  name: string;
  /** The reply that holds its input. A phase has none. */
  askedBy?: ModelCall;
  round?: number;
  approval?: Wait;
  decision?: EventOf<'approval_decided'>;
  hasStarted: boolean;
  ended?: EventOf<'tool_call_ended'>;
  child?: Run;
}

export interface Wait extends Timed {
  kind: 'wait';
  cause: 'provider' | 'rateLimit' | 'worker' | 'approval';
  text: string;
  /** For an approval. */
  call?: ToolCall;
}

export interface Message {
  kind: 'message';
  key: string;
  event: EventOf<'message'>;
}

export type Span = ModelCall | ToolCall | Wait;

export interface Step {
  number: number;
  items: (Message | ModelCall | ToolCall)[];
  /** Grows with each event in the step, so that the others need not be drawn again. */
  version: number;
}

/** A message of the user's. It has joined the conversation at `addedAt`, and the model has had it once `isRead`. */
export interface Steer {
  text: string;
  addedAt?: number;
  isRead: boolean;
}

/**
 * One run of the tree, built from its events. They are added one at a time, and a late one costs no more than an early
 * one.
 */
export class Run {
  readonly id: string;
  readonly path: string;
  /** For a child: the parent's call that started it. */
  readonly call?: ToolCall;
  /** Absent until a worker has recorded the run's start. */
  state?: RunState;
  started?: EventOf<'run_started'>;
  prompt?: string;
  readonly steps = new Map<number, Step>();
  readonly spans: Span[] = [];
  readonly children: Run[] = [];
  readonly steers: Steer[] = [];
  readonly toolCalls = new Map<string, ToolCall>();
  latestCall?: ModelCall;
  /** The wait for the provider, or for its rate limit, that is going on. */
  wait?: Wait;

  constructor(id: string, path: string, call?: ToolCall) {
    this.id = id;
    this.path = path;
    this.call = call;
  }

  /** A child that its parent has given up on is over, whatever its own log has got to. */
  get endedAt(): number | undefined {
    return this.state?.endedAt ?? this.call?.to ?? this.call?.run.endedAt;
  }

  /** The run's usage, with that of its children which are still running. */
  get usage(): Usage {
    const open = this.children.filter(({ call }) => call!.ended === undefined);
    return open.reduce((sum, child) => addUsage(sum, child.usage), this.state?.usage ?? NO_USAGE);
  }

  addEvent(event: LogEvent): void {
    if (event.type === 'run_started') [this.started, this.state] = [event, initialState(event)];
    const before = this.state!;
    this.state = applyEventAbridging(before, event);
    const { at } = event;

    switch (event.type) {
      case 'message_queued':
        if (event.kind === 'steer') this.steers.push({ text: event.text, isRead: false });
        return;
      case 'message': {
        if (event.kind === 'prompt') this.prompt = event.text;
        const steer = event.kind === 'steer' && this.steers.find(({ addedAt }) => addedAt === undefined);
        if (steer) steer.addedAt = at;
        const { items } = this.#changeStep(before.steps + 1);
        return void items.push({ kind: 'message', key: `message ${items.length}`, event });
      }
      case 'model_call_started':
        return this.#startModelCall(event);
      case 'model_call_succeeded':
      case 'model_call_failed':
      case 'model_call_cut':
        return this.#endModelCall(event, this.state.steps > before.steps);
      case 'waiting_for_rate_limit':
        return void (this.wait = this.#addWait('rateLimit', at, describeRateLimitWait(event)));
      case 'rate_limit_passed':
        return this.#endWait(Math.min(at, event.sentAt));
      case 'model_call_skipped':
      case 'run_ended':
        return this.#endWait(at);
      case 'outage':
        return void (this.#addWait('worker', event.from, 'No worker was working on the run.').to = event.to);
      case 'phase_started':
        return this.#addToolCall(event.step, 0, { name: event.name, from: at, round: event.round });
      case 'approval_requested':
      case 'approval_decided':
      case 'tool_call_started':
      case 'tool_call_ended':
        return this.#changeToolCall(this.toolCalls.get(event.id)!, event);
    }
  }

  #changeStep(number: number): Step {
    const step = this.steps.get(number) ?? { number, items: [], version: 0 };
    step.version += 1;
    this.steps.set(number, step);
    return step;
  }

  #startModelCall(started: EventOf<'model_call_started'>): void {
    this.#endWait(started.at);
    const key = `${this.path} model ${started.call}`;
    const ended = this.latestCall?.ended;
    const continues =
      ended?.type === 'model_call_succeeded' && ended.unfinished === 'length' ? this.latestCall : undefined;
    this.latestCall = { kind: 'model', key, run: this, from: started.at, started, text: '', continues };
    this.spans.push(this.latestCall);
    this.#changeStep(started.step).items.push(this.latestCall);
    for (const steer of this.steers) steer.isRead ||= steer.addedAt !== undefined;
  }

  #endModelCall(ended: NonNullable<ModelCall['ended']>, isStep: boolean): void {
    const call = Object.assign(this.latestCall!, { ended, to: ended.at });
    const { step } = call.started;
    this.#changeStep(step);
    this.#endWait(ended.at);
    if (ended.type === 'model_call_failed' && ended.failure.kind !== 'worker_lost') {
      this.wait = this.#addWait('provider', ended.at, ended.failure.message);
    }
    if (ended.type !== 'model_call_succeeded' || !isStep) return;
    for (const [index, { name }] of ended.toolCalls.entries()) {
      this.#addToolCall(step, index, { name, from: ended.at, askedBy: call });
    }
  }

  #addToolCall(step: number, index: number, asked: Pick<ToolCall, 'name' | 'from' | 'askedBy' | 'round'>): void {
    const id = toolCallId(step, index);
    const call: ToolCall = { kind: 'tool', key: `${this.path} tool ${id}`, run: this, id, hasStarted: false, ...asked };
    this.toolCalls.set(id, call);
    this.#changeStep(step).items.push(call);
  }

  #changeToolCall(call: ToolCall, event: Extract<LogEvent, { id: string }>): void {
    this.#changeStep(Number.parseInt(call.id));
    if (call.approval) call.approval.to ??= event.at;
    if (event.type === 'approval_requested') {
      call.approval = Object.assign(this.#addWait('approval', event.at, `${call.name} needed approval.`), { call });
    } else if (event.type === 'approval_decided') call.decision = event;
    else if (event.type === 'tool_call_ended') {
      // A call that never ran still has a place on the timeline, where its reason can be read.
      if (!call.hasStarted) this.spans.push(Object.assign(call, { from: event.at }));
      Object.assign(call, { ended: event, to: event.at });
    } else if (!call.hasStarted) {
      Object.assign(call, { from: event.at, hasStarted: true });
      if (event.runId === undefined) this.spans.push(call);
      else this.children.push((call.child = new Run(event.runId, pathOf(call), call)));
    }
  }

  #addWait(cause: Wait['cause'], from: number, text: string): Wait {
    const wait: Wait = { kind: 'wait', key: `${this.path} wait ${this.spans.length}`, run: this, cause, from, text };
    this.spans.push(wait);
    return wait;
  }

  #endWait(at: number): void {
    if (this.wait) this.wait.to = Math.max(at, this.wait.from);
    this.wait = undefined;
  }
}

/** A run and all its children. */
export class RunTree {
  readonly root: Run;
  /** By path. */
  readonly runs = new Map<string, Run>();
  /** Every call that has needed approval, in the order in which they asked. */
  readonly approvals: ToolCall[] = [];
  /** The call whose text is shown. It keeps that place until it ends, so that parallel writers do not take turns. */
  writer?: ModelCall;

  constructor(runId: string) {
    this.root = new Run(runId, '');
    this.runs.set('', this.root);
  }

  addEvent(event: TreeEvent): void {
    const run = this.runs.get(event.path)!;
    if (event.type === 'text') run.latestCall!.text += event.text;
    else run.addEvent(event);

    if (event.type === 'approval_requested') this.approvals.push(run.toolCalls.get(event.id)!);
    const child = event.type === 'tool_call_started' && run.toolCalls.get(event.id)!.child;
    if (child) this.runs.set(child.path, child);

    const hasWritten = event.type === 'text' || (event.type === 'model_call_succeeded' && !event.isSilent);
    if (hasWritten && run.latestCall!.started.purpose !== 'compaction' && !(this.writer && isOpen(this.writer))) {
      this.writer = run.latestCall;
    }
  }
}

export function pathOf({ run, id }: ToolCall): string {
  return callPath(run.path, id);
}

export function isOpen(span: Span): boolean {
  return span.to === undefined && span.run.endedAt === undefined;
}

export function isAwaitingApproval({ approval }: ToolCall): boolean {
  return approval !== undefined && isOpen(approval);
}
