import { createParser, type EventSourceMessage, type EventSourceParser } from 'eventsource-parser';
import { createContext } from 'preact';
import { useContext, useEffect, useMemo, useState } from 'preact/hooks';
import type { StreamedStatus } from '../schemas.ts';
import { Refusal, request, pause, RETRY_MS, runPath, SERVER_AWAY } from './api.ts';
import { RunTree, type Span } from './run-tree.ts';

/**
 * The server gives the time every 2 s. A connection that is cut on the way, as by a laptop's sleep, just goes quiet.
 */
const SILENCE_MS = 8000;
/** Updates that come within this long of each other are drawn together. */
const GATHER_MS = 30;

/** Follows a run's stream, from where it left off whenever the connection breaks. */
export class FollowedRun {
  readonly tree: RunTree;
  /**
   * The latest status from the server. It is absent until the events so far have come. Statuses are sent seldom, so the
   * tree's state may be newer.
   */
  status?: StreamedStatus;
  /** Why the stream is down, while it is. */
  problem?: Refusal;
  /** The last instant at which the state was known to be true, by the server's clock. */
  heardAt = Date.now();
  #clockAheadMs = 0;
  #offset = '0.0';

  constructor(runId: string) {
    this.tree = new RunTree(runId);
  }

  /** Whether what is shown is happening now. */
  get isLive(): boolean {
    return this.problem === undefined && this.endedAt === undefined && !this.status?.workerUnavailable;
  }

  get endedAt(): number | undefined {
    return this.status?.endedAt ? Date.parse(this.status.endedAt) : undefined;
  }

  get #isFinal(): boolean {
    return this.endedAt !== undefined && !this.status!.provisional;
  }

  get deadline(): number | null {
    const { state } = this.tree.root;
    const stated = this.status?.deadline ? Date.parse(this.status.deadline) : null;
    return state && this.endedAt === undefined ? state.deadline : stated;
  }

  /** The server's time, since this browser's clock may be off. It stands still at the run's end, and with no stream. */
  now(): number {
    return this.endedAt ?? (this.problem ? this.heardAt : Date.now() - this.#clockAheadMs);
  }

  /** Where a span's bar ends. */
  endOf({ from, to, run }: Span): number {
    return Math.max(from, to ?? run.endedAt ?? this.now());
  }

  /** Calls `onChange` after each piece of news, until the run's end is final or `signal` aborts. */
  async follow(signal: AbortSignal, onChange: () => void): Promise<void> {
    while (!signal.aborted) {
      const outcome = await this.#readStream(signal, onChange).catch((error: unknown) => error);
      if (outcome === 'closed' && this.#isFinal) return;
      if (outcome !== 'left') {
        this.problem = outcome instanceof Refusal ? outcome : SERVER_AWAY;
        onChange();
        if (this.problem.isFinal) return;
      }
      await pause(RETRY_MS);
    }
  }

  /**
   * Reads the stream until it closes. A browser allows six connections to a server for all its tabs together, so six
   * open runs would leave none for a control. A hidden tab therefore disconnects as soon as it is up to date, and polls
   * only to keep its title right.
   */
  async #readStream(unwanted: AbortSignal, onChange: () => void): Promise<'closed' | 'left'> {
    const cut = new AbortController();
    const signal = AbortSignal.any([unwanted, cut.signal]);
    const statusBefore = this.status;
    let silence = setTimeout(() => cut.abort(), 2 * SILENCE_MS);
    try {
      const path = runPath(this.tree.root.id, `/events/tree?after=${encodeURIComponent(this.#offset)}`);
      const reader = (await request(path, { signal })).body!.pipeThrough(new TextDecoderStream()).getReader();
      const parser = createParser({ onEvent: (message) => this.#handleMessage(message) });
      for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
        clearTimeout(silence);
        silence = setTimeout(() => cut.abort(), SILENCE_MS);
        feed(parser, piece.value);
        // A stream's first status follows the events that were there as it opened.
        if (this.status === statusBefore) continue;
        this.heardAt = this.now();
        onChange();
        if (document.hidden && !this.#isFinal) return 'left';
      }
      return 'closed';
    } finally {
      clearTimeout(silence);
      cut.abort();
    }
  }

  #handleMessage({ event, id, data }: EventSourceMessage): void {
    const value = JSON.parse(data);
    if (event === 'failure') throw new Refusal({ code: 'internal', message: value });
    if (event === 'time') this.#clockAheadMs = Date.now() - value;
    else if (event === 'status') [this.status, this.problem] = [value, undefined];
    else {
      this.tree.addEvent(value);
      this.#offset = id!;
    }
  }
}

/**
 * Feeds the parser. An exception in the page's own code is made a final error, since it would otherwise be taken for an
 * outage and retried for ever.
 */
function feed(parser: EventSourceParser, text: string): void {
  try {
    parser.feed(text);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    reportError(error);
    throw new Refusal({ code: 'page', message: `The page cannot follow this run's events: ${String(error)}.` });
  }
}

/** Draws the calling component again with each piece of news, and each second while the run goes on. */
export function useFollowedRun(runId: string): FollowedRun {
  const followed = useMemo(() => new FollowedRun(runId), [runId]);
  const [, setDrawings] = useState(0);
  useEffect(() => {
    const left = new AbortController();
    let timer = 0;
    const draw = (): void => {
      timer ||= setTimeout(() => {
        timer = 0;
        setDrawings((count) => count + 1);
      }, GATHER_MS);
    };
    const ticks = setInterval(() => followed.endedAt === undefined && draw(), 1000);
    void followed.follow(left.signal, draw);
    return () => {
      left.abort();
      clearInterval(ticks);
    };
  }, [followed]);
  return followed;
}

interface ShownRun {
  followed: FollowedRun;
  /** Opens the details of these. */
  open(this: void, spans: Span[]): void;
}

export const RunContext = createContext<ShownRun>(undefined!);

/** The run that is on the screen. */
export function useRun(): ShownRun {
  return useContext(RunContext);
}
