import { setMaxListeners } from 'node:events';
import { hookTimeoutMsOf } from '../agent/agent-limits.ts';
import type { Agent } from '../agent/agent.ts';
import { HOOKS_IN_TURN } from '../agent/hooks.ts';
import { awaitHooksButNotRetries, awaitWorkflow } from '../client/after-run.ts';
import type { RunSource } from '../client/run-source.ts';
import { afterRunId } from '../contract/names.ts';
import { readDescendants } from '../store/read-run.ts';
import { readSummary } from '../store/run-summary.ts';

/** A run that was terminated tells no worker of its end. One that is silent for this long is asked after. */
const SILENCE_MS = 15 * 60_000;
/** The longest that a workflow should take to close once its end is in the record, or to start its hooks. */
const LAST_TASK_MS = 5000;

/** A run whose code this process has. It is held until the run, its children and all their hooks are over. */
export class HeldRun {
  /** Resolves once nothing needs this process for the run any more. It stays pending if the host closes first. */
  readonly over: Promise<void>;
  /** Resolves once the run's end is in its record, or the host lets the run go. */
  readonly ended: Promise<void>;
  readonly #source: RunSource;
  readonly #dropped = new AbortController();
  readonly #silence = setTimeout(() => this.watch(), SILENCE_MS).unref();
  #agents?: ReadonlyMap<string, Agent>;
  #markOver!: () => void;
  #markEnded!: () => void;
  #isWatched = false;
  #isEnding = false;

  constructor(source: RunSource, agents: ReadonlyMap<string, Agent>) {
    this.#source = source;
    this.#agents = agents;
    this.over = new Promise((resolve) => (this.#markOver = resolve));
    this.ended = new Promise((resolve) => (this.#markEnded = resolve));
  }

  /** Aborts when the host lets the run go. */
  get dropped(): AbortSignal {
    return this.#dropped.signal;
  }

  /** The run's agents by name, for one of its activities. */
  useAgents(): ReadonlyMap<string, Agent> | undefined {
    this.#silence.refresh();
    return this.#agents;
  }

  /** A reader in this process learns of the end as it is written, and may close the host before `noteEnded`. */
  noteEnding(): void {
    this.#isEnding = true;
  }

  /**
   * Takes note that the run's end is in its record. Most agents have nothing to do after that, and are freed at once, with
   * no request. The workflow still has its last task to do, so the run is held a little longer, for `finish` to wait on.
   */
  noteEnded(): void {
    this.#markEnded();
    const hasMoreToDo = (agent: Agent): boolean =>
      agent.report !== undefined || hookTimeoutMsOf(agent) !== undefined || hasChildren(agent);
    if (this.#agentList().some(hasMoreToDo)) return this.watch();
    this.#agents = undefined;
    setTimeout(() => this.#isWatched || this.#markOver(), LAST_TASK_MS).unref();
  }

  /** Starts to wait for Temporal to close the run's workflows. */
  watch(): void {
    if (this.#isWatched || this.dropped.aborted) return;
    this.#isWatched = true;
    // Temporal's client leaves a listener on the signal for every long poll.
    setMaxListeners(0, this.dropped);
    this.#source.client
      .withAbortSignal(this.dropped, () => this.#awaitWorkflows())
      .then(this.#markOver, () => {
        // The server or the store is out of reach. The next silence starts another wait.
        this.#isWatched = false;
        if (!this.dropped.aborted) this.#silence.refresh();
      });
  }

  /**
   * If the run has ended, waits for its workflow to close and for its hooks, for no longer than their timeouts allow.
   * Returns whether a delivery is left waiting for its next attempt.
   */
  async finish(): Promise<boolean> {
    const { client, record, runId } = this.#source;
    const timeoutsMs = this.#agentList().flatMap((agent) => hookTimeoutMsOf(agent) ?? []);
    if (!this.#isEnding && timeoutsMs.length === 0 && !this.#isWatched) return false;
    const hooksMs = HOOKS_IN_TURN.length * Math.max(0, ...timeoutsMs);
    return client.withDeadline(Date.now() + LAST_TASK_MS + hooksMs, async () => {
      // A caller can read of a run's end before its workflow has closed, or has handed the hooks on.
      if ((await readSummary(record))?.state.endedAt !== undefined) await awaitWorkflow(client, runId);
      return timeoutsMs.length > 0 && (await awaitHooksButNotRetries(this.#source)).length > 0;
    });
  }

  drop(): void {
    clearTimeout(this.#silence);
    this.#markEnded();
    this.#dropped.abort();
  }

  #agentList(): Agent[] {
    return [...(this.#agents?.values() ?? [])];
  }

  async #awaitWorkflows(): Promise<void> {
    const { client, record, runId } = this.#source;
    const awaitRun = (id: string): Promise<void> =>
      awaitWorkflow(client, id).then(() => awaitWorkflow(client, afterRunId(id)));
    await awaitRun(runId);
    if (this.#agentList().some(hasChildren)) await Promise.all((await readDescendants(record)).map(awaitRun));
  }
}

function hasChildren({ phases, tools = {} }: Agent): boolean {
  return phases !== undefined || Object.values(tools).some(({ subAgent }) => subAgent);
}
