import type { RunStatus } from '../core/run-status.ts';

export const RUN_WORKFLOW = 'agentRun';
export const AFTER_RUN_WORKFLOW = 'afterAgentRun';
export const DEFAULT_TASK_QUEUE = 'timebox';
/** The name of a host's own task queue, which holds its process id and its machine. */
export const HOST_QUEUE = /^timebox-own-[\da-f]+-(\d+)@(.*)$/;
export const STATUS_QUERY = 'status';
export const REMAINING_QUERY = 'remaining';
/** The name of the update through which users send controls, and of the signal through which a run's parent does. */
export const CONTROL = 'control';
export const PROGRESS_SIGNAL = 'progress';
/** How a worker tells a run of a fault that its activities go on retrying. */
export const TROUBLE_SIGNAL = 'trouble';
/** How a worker tells a run that its model call has waited out a rate limit, and is being sent. */
export const RATE_LIMIT_SIGNAL = 'rateLimitPassed';
/**
 * How a parent cancels a child. With Temporal's own cancellation, the test server would skip time while the request was
 * on its way, and the child would get it late.
 */
export const CUT_SIGNAL = 'cut';

/** Tells a run whose process is gone to use the task queue of the process that takes it over. */
export const MOVE_SIGNAL = 'move';

/** The memo field that names the task queue to which a run was moved. */
export const MOVED_TO_FIELD = 'timeboxMovedTo';

/** The memo field under which a run describes itself, for clients that find no worker to query. */
export const MEMO_FIELD = 'timebox';

/** The labels that every run of a batch has: the batch's id, and the index of the run's input. */
export const BATCH_LABEL = 'batch';
export const BATCH_INDEX_LABEL = 'batch.index';

/**
 * `isEnding` is set while the run's end is being stored. The status is still `running`, but the record may be ahead of
 * it.
 */
export type QueriedStatus = RunStatus<unknown> & { isEnding?: true };

/** `storeError` is `null` once the store works again. */
export type Trouble = { storeError: string | null } | { warning: string };

/**
 * What a run's memo holds. A client does not know when Temporal will accept the run, so it can only write `budgetMs`.
 * The workflow replaces that with `startedAt` and `deadline`.
 */
export interface RunMemo {
  agent: string;
  startedAt?: number;
  deadline?: number | null;
  budgetMs?: number;
  /** The run that this one copies as it opens, and that must not be removed before then. */
  resumes?: string;
  labels?: Record<string, string>;
  /** The start of the prompt. */
  prompt?: string;
}

/** The id of the workflow that runs a run's hooks, and stores the run's end if the store was too slow. */
export function afterRunId(runId: string): string {
  return `${runId}:after`;
}
