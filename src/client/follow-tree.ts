import { setTimeout as sleep } from 'node:timers/promises';
import { callPath, childRunId } from '../core/children.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { followEventsWithPauses, type RunEvent } from './follow-events.ts';
import type { RunSource } from './run-source.ts';

/**
 * An event of a run or of one of its children. `path` is empty for the run itself, and otherwise names the calls that
 * lead to the child, as in `2.1:1.3`. `offset` is the place in the whole tree.
 */
type TreeEvent = RunEvent & { path: string };

interface TreeListener {
  onEvent(this: void, event: TreeEvent): void;
  /** Called once, when all that had happened by the start has been given. */
  onCaughtUp(this: void): void;
  signal: AbortSignal;
}

/** One run that is being followed. */
interface Branch {
  offset: string;
  isBehind: boolean;
  /** Set once the parent has logged this child's result. If the child has no record by then, it never will. */
  isAwaited: boolean;
  onPause?(): void;
}

const START = '0.0';
const LOOK_FOR_CHILD_MS = 200;
/** The run's own offset, and then the path and the offset of each child that is open. */
const TREE_OFFSET = /^\d{1,9}\.\d{1,9}(?:,\d{1,9}\.\d{1,9}(?::\d{1,9}\.\d{1,9})*=\d{1,9}\.\d{1,9})*$/;

/** By path: how far each of the runs that are open has been given. */
export function parseTreeOffset(offset: string = START): Map<string, string> {
  if (!TREE_OFFSET.test(offset))
    throw invalidInput(`${quote(offset)} is not an offset. Give the "offset" of an event.`);
  const [own, ...children] = offset.split(',');
  return new Map([['', own!], ...children.map((child) => child.split('=') as [string, string])]);
}

/**
 * Reports the events of a run and of all its children as one stream, since a browser allows only six connections to a
 * server. A child's events come after the event that starts the child and, as far as they are stored, before the event
 * that ends it. So few children are open at any point in the stream, and an offset, which names them all, stays short.
 *
 * It resolves when all the runs have ended or the signal aborts. It reports the text only of calls that are still open.
 */
export async function followTree(root: RunSource, from: Map<string, string>, listener: TreeListener): Promise<void> {
  const branches = new Map<string, Branch>();
  const failed = new AbortController();
  const signal = AbortSignal.any([listener.signal, failed.signal]);
  const following: Promise<void>[] = [];
  let hasCaughtUp = false;
  let hasRootEnded = false;

  function open(path: string, offset: string): void {
    const branch: Branch = { offset, isBehind: true, isAwaited: false };
    branches.set(path, branch);
    following.push(follow(path, branch).catch((error: unknown) => failed.abort(error)));
  }

  async function follow(path: string, branch: Branch): Promise<void> {
    const source = path === '' ? root : root.sibling(childRunId(root.runId, path));
    for (;;) {
      try {
        for await (const event of followEventsWithPauses(source, { after: branch.offset, signal })) {
          if (event === 'pause') pause(branch);
          else await emit(path, branch, event);
        }
        break;
      } catch (error) {
        // A parent logs a child's start before the child exists. A child that cannot be read must not hide the others.
        const code = error instanceof TimeboxError && error.code;
        if (path === '' || (code !== 'unknown_run' && code !== 'damaged_record')) throw error;
        if (code === 'damaged_record' || branch.isAwaited || hasRootEnded || signal.aborted) break;
        pause(branch);
        await sleep(LOOK_FOR_CHILD_MS);
      }
    }
    if (path === '') hasRootEnded = true;
    else branches.delete(path);
    pause(branch);
  }

  async function emit(path: string, branch: Branch, event: RunEvent): Promise<void> {
    const below = 'id' in event ? callPath(path, event.id) : '';
    const ended = event.type === 'tool_call_ended' && branches.get(below);
    if (ended && !signal.aborted) {
      ended.isAwaited = true;
      await new Promise<void>((resolve) => (ended.onPause = resolve));
    }
    if (signal.aborted) return;
    branch.offset = event.offset;
    if (event.type === 'tool_call_started' && event.runId !== undefined) open(below, START);
    const offset = [...branches].map(([name, each]) => (name === '' ? each.offset : `${name}=${each.offset}`)).join();
    listener.onEvent({ ...event, path, offset });
  }

  function pause(branch: Branch): void {
    branch.isBehind = false;
    branch.onPause?.();
    if (hasCaughtUp || signal.aborted || [...branches.values()].some(({ isBehind }) => isBehind)) return;
    hasCaughtUp = true;
    listener.onCaughtUp();
  }

  signal.addEventListener('abort', () => branches.forEach((branch) => branch.onPause?.()));
  for (const [path, offset] of from) open(path, offset);
  // The list grows while it is walked.
  for (const each of following) await each;
  failed.signal.throwIfAborted();
}
