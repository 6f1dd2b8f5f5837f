import { ApplicationFailure, Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import type { Agent } from '../src/agent/agent.ts';
import type { Clock } from '../src/agent/clock.ts';
import { UNKNOWN_AGENT } from '../src/contract/activities.ts';
import type { LogTail, RunKey } from '../src/core/events.ts';
import { USUAL_HEARTBEAT_TIMEOUT_MS } from '../src/core/policy.ts';
import { quote } from '../src/core/text.ts';
import { RateLimiters } from '../src/models/rate-limiter.ts';
import type { Conversation } from '../src/store/conversation.ts';
import { RunIndex } from '../src/store/run-index.ts';
import { RunRecord } from '../src/store/run-record.ts';
import type { Store } from '../src/store/store.ts';
import type { Telemetry } from '../src/telemetry/index.ts';
import { CachedRun } from './cached-run.ts';
import { CallsInFlight } from './calls-in-flight.ts';
import { ProgressReports, TroubleReports } from './reports-to-runs.ts';

const CACHE_BYTES = 256 * 1024 * 1024;
const CACHED_FOR_MS = 60 * 60_000;

/**
 * Each heartbeat costs the server a write, so a worker with thousands of calls cannot send one for each every few
 * seconds.
 */
const HEARTBEAT_TIMEOUT_MS = { perRun: 250, longest: 120_000 };
/** A run that has just opened has no call yet, and counts as load for this long. */
const OPENING_MS = 2000;

/** How a worker finds the code for a run. */
export interface AgentResolver {
  /** The agents that a run and its children may name, or `undefined` if this worker does not have the run. */
  agentsOf(runId: string): ReadonlyMap<string, Agent> | undefined;
  /** Called just before a run's end is stored. From then on a reader may know that the run has ended. */
  onEnding?(runId: string): void;
  /** Called when a run's end has been stored, and again when its hooks have run. */
  onEnded?(runId: string): void;
}

export interface ActivityOptions {
  resolver: AgentResolver;
  store: Store;
  /** The heartbeat timeout for every run. 0 turns heartbeats off. Default: one that grows with the worker's load. */
  heartbeatTimeoutMs?: number;
  /** Returns a clock for an activity that agrees with the server's. */
  clockFor(context: Context): Promise<Clock>;
  /** Called when an activity joins a call, with the clock that the call has from its first activity. */
  onJoin?(context: Context, clock: Clock): void;
  telemetry?: Telemetry;
  /** The most memory that cached runs may take. */
  cacheBytes?: number;
}

/** What the activities of one worker share. */
export class WorkerState {
  readonly options: ActivityOptions;
  readonly calls = new CallsInFlight();
  readonly progress = new ProgressReports();
  readonly troubles = new TroubleReports();
  /** For a worker whose clock skips time. Any other uses the limiters of its process. */
  readonly ownLimiters = new RateLimiters();
  readonly #opening = new Set<string>();
  readonly #runs: LRUCache<string, { run: CachedRun }>;

  constructor(options: ActivityOptions) {
    this.options = options;
    this.#runs = new LRUCache({
      maxSize: options.cacheBytes ?? CACHE_BYTES,
      sizeCalculation: ({ run }) => run.bytes,
      ttl: CACHED_FOR_MS,
      ttlAutopurge: true,
    });
  }

  /** The agent called `name` in a run, or `undefined`. Other runs may have other agents of that name. */
  findAgent(runId: string, name: string): Agent | undefined {
    return this.options.resolver.agentsOf(runId)?.get(name);
  }

  /** Like `findAgent`, but throws a failure that ends the run if there is no such agent. */
  agent(runId: string, name: string): Agent {
    const agent = this.findAgent(runId, name);
    if (agent) return agent;
    const known = [...(this.options.resolver.agentsOf(runId)?.keys() ?? [])].join(', ') || 'none';
    throw ApplicationFailure.nonRetryable(`The worker has no agent ${quote(name)}. It has: ${known}.`, UNKNOWN_AGENT);
  }

  /** The heartbeat timeout for a run that opens now. It grows with the worker's load, so that heartbeats stay few. */
  heartbeatTimeoutFor(runId: string): number {
    this.#opening.add(runId);
    setTimeout(() => this.#opening.delete(runId), OPENING_MS).unref();
    const { perRun, longest } = HEARTBEAT_TIMEOUT_MS;
    const byLoad = Math.min((this.calls.count + this.#opening.size) * perRun, longest);
    return this.options.heartbeatTimeoutMs ?? Math.max(USUAL_HEARTBEAT_TIMEOUT_MS, byLoad);
  }

  run(key: RunKey): CachedRun {
    const cached = this.#runs.get(keyOf(key))?.run;
    if (cached) return this.#cache(key, cached);
    const { store, telemetry } = this.options;
    const record = new RunRecord(this.troubles.watch(store, key.runId), key.runId);
    return this.#cache(key, new CachedRun(record, RunIndex.of(store), telemetry));
  }

  /**
   * Stores a tail, and aborts the calls that its events end. It rejects as soon as the activity is cancelled, so that a
   * store which hangs delays neither a retry nor a shutdown.
   */
  async write(tail: LogTail): Promise<CachedRun> {
    const run = this.run(tail);
    try {
      await Promise.race([Promise.all([this.calls.abortEnded(tail), run.write(tail)]), Context.current().cancelled]);
      return run;
    } catch (error) {
      // Writes to one cached run go in order. If this one hangs, a retry would wait behind it, so the run is dropped
      // from the cache.
      this.forget(tail);
      throw error;
    }
  }

  /** Stores a tail, and returns the run with its conversation up to that point. */
  async catchUp(tail: LogTail): Promise<{ run: CachedRun; conversation: Conversation }> {
    const run = this.run(tail);
    const conversation = await run.catchUp(tail);
    if (this.#runs.peek(keyOf(tail))?.run === run) this.#cache(tail, run);
    return { run, conversation };
  }

  forget(tail: LogTail): void {
    this.#runs.delete(keyOf(tail));
  }

  /** The cache measures an entry only when it is given a new value, so a run that has grown needs a new wrapper. */
  #cache(key: RunKey, run: CachedRun): CachedRun {
    this.#runs.set(keyOf(key), { run });
    return run;
  }
}

function keyOf({ runId, startedAt }: RunKey): string {
  return `${startedAt} ${runId}`;
}
