/** Why a run ended, and the status that each reason leads to. */
const STATUS_BY_REASON = {
  max_wall_clock_exceeded: 'interrupted',
  exceeded_max_steps: 'interrupted',
  token_budget_exhausted: 'interrupted',
  cost_budget_exhausted: 'interrupted',
  idle_timeout: 'interrupted',
  truncated: 'interrupted',
  llm_error: 'failed',
  empty_reply: 'failed',
  invalid_tool_calls: 'failed',
  invalid_output: 'failed',
  context_overflow: 'failed',
  invalid_input: 'failed',
  unknown_agent: 'failed',
  store_error: 'failed',
  worker_lost: 'failed',
  cancelled: 'cancelled',
  terminated: 'cancelled',
} as const;

/** Why a run ended without completing. */
export type StopReason = keyof typeof STATUS_BY_REASON;

export type EndStatus = 'completed' | (typeof STATUS_BY_REASON)[StopReason];

/** What a run is waiting for. `worker` is also the time that Timebox itself takes between calls. */
export type Stage = 'model' | 'tools' | 'children' | 'approvals' | 'backoff' | 'rateLimit' | 'worker';

export interface StopCause {
  /** `null` when the run completed. */
  reason: StopReason | null;
  /** What went wrong: the failure itself, or the provider's error that a run was waiting out when it was cut. */
  error?: string;
  /** Set when the answer came from a turn with tools off. */
  forced?: boolean;
  /** For a run that ran out of time: what it was waiting for. */
  stage?: Stage;
}

export const DEADLINE_CAUSE: StopCause = { reason: 'max_wall_clock_exceeded' };

export function statusOf({ reason }: StopCause): EndStatus {
  return reason === null ? 'completed' : STATUS_BY_REASON[reason];
}
