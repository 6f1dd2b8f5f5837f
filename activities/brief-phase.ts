import { parseContext } from '../src/agent/run-context.ts';
import type { Activities, Brief } from '../src/contract/activities.ts';
import { timeLeft } from '../src/core/budget.ts';
import { rootRunId } from '../src/core/children.ts';
import { quote, rootMessage } from '../src/core/text.ts';
import { failureMessage } from '../src/models/classify-error.ts';
import { readPrompt } from '../src/store/read-run.ts';
import { briefOf } from './conversation-text.ts';
import { withTimeLimit } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

type BriefPhase = Activities['timeboxBriefPhase'];

/**
 * Temporal retries this activity after 5 s. Without a shorter limit, a slow `repeat` would be called again and again
 * until the deadline.
 */
const REPEAT_TIMEOUT_MS = 3000;

/** Returns the prompt for a phase. From the second round on, it also asks the agent's `repeat` whether to go on. */
export async function briefPhase(
  worker: WorkerState,
  { tail, repeat, givesBrief }: Parameters<BriefPhase>[0],
): ReturnType<BriefPhase> {
  const run = await worker.write(tail);
  const conversation = await run.catchUp(tail);
  const brief: Brief = briefOf(conversation.briefing);
  if (repeat === undefined) return givesBrief ? brief : brief.text;

  const { round, phase, deadline, now } = repeat;
  const agent = worker.agent(tail.runId, repeat.agent);
  const { artifacts } = run.record.sibling(rootRunId(tail.runId));
  const [context, prompt] = await Promise.all([run.context(), readPrompt(run.record)]);
  const view = {
    runId: tail.runId,
    round,
    phase,
    artifacts,
    prompt,
    reports: conversation.reports,
    remainingMs: timeLeft(deadline, now),
  };
  const ask = async (): Promise<unknown> => agent.repeat?.({ ...view, context: await parseContext(agent, context) });
  try {
    return { ...brief, isDeclined: !(await withTimeLimit(REPEAT_TIMEOUT_MS, ask())) };
  } catch (error) {
    const what = `The repeat of agent ${quote(agent.name)} failed, so there are no more rounds`;
    return { ...brief, isDeclined: true, warnings: [failureMessage(`${what}: ${rootMessage(error)}`)] };
  }
}
