import { SpanKind, type Attributes } from '@opentelemetry/api';
import type { Agent } from '../agent/agent.ts';
import { isModel } from '../agent/model.ts';
import { applyEvent } from '../core/apply-event.ts';
import { timeLeft } from '../core/budget.ts';
import type { EventOf, LogEvent } from '../core/events.ts';
import { initialState, type RunState } from '../core/run-state.ts';
import type { Usage } from '../core/usage.ts';
import type { EndedSpan } from './exporters.ts';
import type { RunTrace } from './run-trace.ts';

type ModelEnd = EventOf<'model_call_succeeded' | 'model_call_failed' | 'model_call_cut'>;
type Start = { at: number; remainingMs?: number };

/** The conventions' names for the providers that the AI SDK calls otherwise. */
const PROVIDER_NAMES: Record<string, string> = {
  google: 'gcp.gemini',
  'amazon-bedrock': 'aws.bedrock',
  mistral: 'mistral_ai',
};

/**
 * Reads spans, in the GenAI conventions, off a run's log. The log ends every call that it starts, so a call that was cut
 * or whose worker died has its span too.
 */
export class RunSpans {
  state: RunState;
  readonly #trace: RunTrace;
  readonly #agent?: Agent;
  readonly #starts = new Map<string | number, Start>();

  constructor(started: EventOf<'run_started'>, trace: RunTrace, agent: Agent | undefined) {
    this.state = initialState(started);
    this.#trace = trace;
    this.#agent = agent;
  }

  /** Applies `event` to the run's state. Returns the span that the event ends, or `undefined`. */
  addEvent(event: LogEvent): EndedSpan | undefined {
    this.state = applyEvent(this.state, event);
    switch (event.type) {
      case 'run_started':
        return this.#begin('run', event);
      case 'model_call_started':
        return this.#begin(event.call, event);
      case 'tool_call_started':
        return this.#begin(event.id, event);
      case 'model_call_succeeded':
      case 'model_call_failed':
      case 'model_call_cut':
        return this.#modelSpan(event);
      case 'tool_call_ended':
        return this.#toolSpan(event);
      case 'run_ended':
        return this.#runSpan(event);
      default:
        return undefined;
    }
  }

  #modelSpan(event: ModelEnd): EndedSpan {
    const { purpose, fallback } = this.state.modelCall;
    const configured = fallback > 0 ? this.#agent?.fallbacks?.[fallback - 1] : this.#agent?.model;
    const known = isModel(configured) ? configured : undefined;
    const model = event.type === 'model_call_succeeded' ? event.model : known?.modelId;
    const provider = known?.provider.split('.')[0];
    const ending =
      event.type === 'model_call_succeeded'
        ? { usage: event.usage }
        : event.type === 'model_call_failed'
          ? { usage: event.failure.usage, errorType: event.failure.kind }
          : { usage: event.usage, errorType: event.reason };
    return {
      ...this.#end(event.call, event, 'chat', model, {
        'gen_ai.provider.name': provider && (PROVIDER_NAMES[provider] ?? provider),
        'gen_ai.request.model': model,
        ...tokenAttributes(ending.usage),
        'timebox.purpose': purpose,
      }),
      kind: SpanKind.CLIENT,
      errorType: ending.errorType,
    };
  }

  #toolSpan(event: EventOf<'tool_call_ended'>): EndedSpan {
    const { id, name, state, reason } = event;
    const attributes = { 'gen_ai.tool.name': name, 'gen_ai.tool.call.id': id, 'timebox.tool.state': state };
    return {
      ...this.#end(id, event, 'execute_tool', name, attributes),
      errorType: state === 'succeeded' ? undefined : (reason ?? state),
    };
  }

  #runSpan(event: EventOf<'run_ended'>): EndedSpan {
    const { runId, agent, usage } = this.state;
    const attributes = {
      ...tokenAttributes(usage),
      'timebox.status': event.status,
      'timebox.forced': event.forced ?? false,
      'timebox.cut_stage': event.stage,
    };
    return {
      ...this.#end('run', event, 'invoke_agent', agent, attributes),
      parentId: this.#trace.parentIdOf(runId),
      errorType: event.reason ?? undefined,
    };
  }

  #begin(call: string | number, { at }: LogEvent): undefined {
    if (!this.#starts.has(call)) this.#starts.set(call, { at, remainingMs: this.#remainingMs(at) });
  }

  #end(
    call: string | number,
    { at }: LogEvent,
    operation: string,
    subject: string | undefined,
    own: Attributes,
  ): EndedSpan {
    const { runId, agent } = this.state;
    const start = this.#starts.get(call) ?? { at, remainingMs: this.#remainingMs(at) };
    this.#starts.delete(call);
    return {
      name: subject === undefined ? operation : `${operation} ${subject}`,
      kind: SpanKind.INTERNAL,
      trace: this.#trace,
      spanId: this.#trace.spanId(runId, call),
      parentId: this.#trace.spanId(runId, 'run'),
      from: start.at,
      to: at,
      attributes: {
        'gen_ai.operation.name': operation,
        'gen_ai.agent.name': agent,
        'gen_ai.conversation.id': runId,
        'timebox.remaining_ms.start': start.remainingMs,
        'timebox.remaining_ms.end': this.#remainingMs(at),
        ...own,
      },
    };
  }

  #remainingMs(at: number): number | undefined {
    return this.state.deadline === null ? undefined : timeLeft(this.state.deadline, at);
  }
}

function tokenAttributes(usage: Usage | undefined): Attributes {
  return { 'gen_ai.usage.input_tokens': usage?.inputTokens, 'gen_ai.usage.output_tokens': usage?.outputTokens };
}
