import type { Usage } from './usage.ts';

/**
 * A change to a request, for a server that mishandles the usual form. Once a model has needed one, the run keeps it for
 * that model.
 *
 * - `without_tools`: a turn with tools off is sent no tool definitions, and its calls and results as plain text.
 * - `text_in_results`: user text that follows tool results goes at the end of the last result.
 * - `without_reasoning`: the model's earlier reasoning is not sent back.
 * - `without_budget_cap`: no output cap is sent for the run's budget, since the model's own limit is lower.
 */
export type Workaround = 'without_tools' | 'text_in_results' | 'without_reasoning' | 'without_budget_cap';

/** Why one attempt at a model call gave no reply. */
export interface ModelFailure {
  /**
   * - `transient`: the same request may succeed later.
   * - `permanent`: it will not.
   * - `empty`: the model finished with no text and no tool calls.
   * - `garbled_call`: the model tried to call a tool, and the call did not arrive as one.
   * - `runaway`: the reply went on past the longest that Timebox takes.
   * - `context_overflow`: only a shorter prompt can succeed.
   * - `incompatible`: the request can succeed with `workaround`, which it did not have yet.
   */
  kind: 'transient' | 'permanent' | 'empty' | 'garbled_call' | 'runaway' | 'context_overflow' | 'incompatible';
  /** One line of bounded length, with credentials removed. */
  message: string;
  /** The least wait that the provider asked for. */
  retryAfterMs?: number;
  /** What the attempt cost, by the provider's count or by estimate. */
  usage?: Usage;
  workaround?: Workaround;
  /** Set on a transient failure when no connection could be made at all, as with a mistyped address. */
  isUnreachable?: true;
  /** Set on a transient failure when the provider said that requests come too fast. */
  isRateLimited?: true;
}
