import type { RunEvent } from '../../client/follow-events.ts';
import { applyEvent } from '../../core/apply-event.ts';
import { providerWait } from '../../core/retry.ts';
import { initialState, type RunState } from '../../core/run-state.ts';
import { describeRateLimitWait } from '../../core/run-status.ts';
import { addUsage, NO_USAGE, type Usage } from '../../core/usage.ts';

/** Something that a run, or a child of it, is waiting for. */
export interface Wait {
  label: string;
  since: number;
  /** What a model has written so far. */
  text?: string;
  error?: string;
}

export interface Approval {
  /** With its path, as `approve` takes it. */
  id: string;
  name: string;
  input: string;
}

interface Watched {
  state: RunState;
  path: string[];
  /** When each call started: model calls by number, tool calls by id. */
  starts: Map<number | string, number>;
  text: string;
}

/** Where a run and its open children stand, from their events. */
export class RunBoard {
  readonly #runs = new Map<string, Watched>();

  get root(): RunState | undefined {
    return this.#runs.get('')?.state;
  }

  /** `path` holds the calls that lead to the event's run. */
  addEvent(event: RunEvent, path: string[]): void {
    const key = path.join(':');
    if (event.type === 'run_started') {
      this.#runs.set(key, { state: initialState(event), path, starts: new Map(), text: '' });
    }
    const run = this.#runs.get(key);
    if (run === undefined) return;
    if (event.type === 'text') return void (run.text += event.text);

    run.state = applyEvent(run.state, event);
    if (event.type === 'model_call_started')
      Object.assign(run, { starts: new Map([[event.call, event.at]]), text: '' });
    if (event.type === 'tool_call_started') run.starts.set(event.id, event.at);
    if (event.type !== 'tool_call_ended') return;
    // When a child ends, its usage is added to its parent's. Keeping the child on the board would count its tokens
    // twice.
    const child = `${[...path, event.id].join(':')}:`;
    for (const other of this.#runs.keys()) if (`${other}:`.startsWith(child)) this.#runs.delete(other);
  }

  usage(): Usage {
    return [...this.#runs.values()].reduce((sum, { state }) => addUsage(sum, state.usage), NO_USAGE);
  }

  waits(): Wait[] {
    return [...this.#runs.values()].flatMap(({ state, path, starts, text }): Wait[] => {
      const { agent, modelCall, openCalls, rateLimitWait } = state;
      const owner = path.length === 0 ? '' : `[${path.join(':')}] ${agent}: `;
      if (rateLimitWait) {
        const { since } = rateLimitWait;
        return [{ label: `${owner}waiting for a rate limit`, since, error: describeRateLimitWait(rateLimitWait) }];
      }
      const wait = state.stop || (modelCall.isOpen && text !== '') ? undefined : providerWait(state);
      if (wait) return [{ label: `${owner}waiting for the provider`, since: wait.since, error: wait.error }];
      if (modelCall.isOpen) {
        const label = owner + (modelCall.purpose === 'step' ? 'model' : `model, ${modelCall.purpose}`);
        return [{ label, since: starts.get(modelCall.number)!, text }];
      }
      const running = openCalls.filter((call) => call.state === 'running' && !call.child);
      return running.map(({ id, name }) => ({ label: `${owner}tool ${id} ${name}`, since: starts.get(id)! }));
    });
  }

  approvals(): Approval[] {
    return [...this.#runs.values()].flatMap(({ state: { openCalls }, path }) =>
      openCalls
        .filter(({ state }) => state === 'awaiting_approval')
        .map(({ id, name, approval }) => ({ id: [...path, id].join(':'), name, input: approval!.input })),
    );
  }
}
