import { hookTimeoutMsOf } from '../../agent/agent-limits.ts';
import { LEAST_SHARE_MS, shareOfTime } from '../../client/batch-pass.ts';
import { prepareBatch, type BatchOptions, type BatchRequest } from '../../client/batch-request.ts';
import type { BatchResult } from '../../client/batch-result.ts';
import type { Batch, BatchStatus } from '../../client/batch.ts';
import { BATCH_LABEL } from '../../contract/names.ts';
import { resolveDeadline, timeLeft } from '../../core/budget.ts';
import { formatDuration } from '../../core/duration.ts';
import { quote, rootMessage } from '../../core/text.ts';
import { AgentBuilder } from '../../host/agent-builder.ts';
import type { Host } from '../../host/host.ts';
import { writeLaunchOnce } from '../../host/launch.ts';
import { listSources, planLaunch, type LaunchChoices } from '../../host/plan-launch.ts';
import { RunRecord } from '../../store/run-record.ts';
import { withHost } from '../connections.ts';
import { onInterrupts } from '../interrupts.ts';
import { commandWords } from '../output/command-line.ts';
import { EXIT, exitCodeOfResult } from '../output/exit-codes.ts';
import { showHooks } from '../output/result.ts';
import { note } from '../output/terminal.ts';
import { BatchProgress, formatRow, summarize } from './batch-progress.ts';
import type { BatchFile } from './read-batch-file.ts';
import { resultRowOf, ResultsFile } from './results-file.ts';

/** Where the inputs end in several ways, the first of these that applies is the command's. */
const EXIT_ORDER = [EXIT.failed, EXIT.deadline, EXIT.interrupted, EXIT.cancelled];
const CARRY_ON = 'Run the same command to carry it on.';

interface Output {
  questions: BatchFile;
  outFile?: string;
  json?: boolean;
}

/** Starts a batch or carries it on, and shows its results as they come. */
export async function workOnBatch(
  options: BatchOptions,
  { outFile, ...choices }: LaunchChoices,
  { questions, json }: Omit<Output, 'outFile'>,
): Promise<void> {
  // The method is not chosen by the time left, since a batch that is carried on must build the same agent.
  // A rate limit with no figures still lets one run's 429 slow them all.
  const launch = await planLaunch({ ...choices, rateLimit: choices.rateLimit ?? {} });
  const { agent, release } = await new AgentBuilder(note).build(launch);
  try {
    const inputs = questions.rows.map(({ input }) => input);
    const request = prepareBatch(agent, inputs, options, [launch.agentFile, launch.files, launch.mcpFile]);
    await withHost({}, async (host) => {
      const terminated = new Promise<void>((resolve) => process.on('SIGTERM', () => resolve()));
      const batch = host.map<unknown>(request, (id) =>
        writeLaunchOnce(new RunRecord(host.connected.store, id), launch),
      );
      takeInterrupts(batch);
      const status = await batch.status();
      noteStart(status, request, questions);
      if (status.found !== 'ended' && listSources(launch).length > 0)
        note(`Sources: ${listSources(launch).join(', ')}.`);
      const results = await follow(batch, status, { questions, outFile, json }, terminated);
      if (results && hookTimeoutMsOf(agent)) await Promise.race([showAllHooks(host, results), terminated]);
    });
  } finally {
    await release();
  }
}

/** Returns the results, unless SIGTERM comes first. */
async function follow(
  batch: Batch<unknown>,
  status: BatchStatus,
  { questions, outFile, json }: Output,
  terminated: Promise<void>,
): Promise<BatchResult<unknown>[] | undefined> {
  const progress = new BatchProgress(batch, status);
  const file = outFile === undefined ? undefined : new ResultsFile(outFile, questions, status.endedBefore);
  let shown = 0;
  async function showEach(): Promise<BatchResult<unknown>[]> {
    for await (const result of batch) {
      const row = resultRowOf(result, questions.rows[result.index]!);
      shown += 1;
      file?.add(row);
      progress.add(row);
      if (json) progress.print(JSON.stringify(row));
      else if (file === undefined) progress.print(formatRow(row));
    }
    return batch.results();
  }

  let saveError: unknown;
  const results = await Promise.race([showEach(), terminated]).finally(async () => {
    batch.stop();
    progress.close();
    await file?.save().catch((error: unknown) => (saveError = error));
  });
  if (results) showEnd(batch.id, results);
  else {
    note(`Stopped with ${shown} of ${status.total} results. Any deadline runs on. ${CARRY_ON}`);
    process.exitCode = EXIT.stopped;
  }
  if (saveError !== undefined) {
    note(
      `Cannot write "${outFile}": ${rootMessage(saveError)}. The results are kept: give another --out, and no --fresh.`,
    );
    process.exitCode = EXIT.failed;
  } else if (file) note(`Saved to ${outFile}.`);
  return results ?? undefined;
}

function showEnd(id: string, results: BatchResult<unknown>[]): void {
  const isStopped = results.some(({ reason }) => reason === 'stopped');
  const codes = results.map(({ run, reason }) => {
    if (run) return exitCodeOfResult(run);
    return reason === 'not_started' ? EXIT.deadline : EXIT.failed;
  });
  process.exitCode = isStopped ? EXIT.cancelled : (EXIT_ORDER.find((code) => codes.includes(code)) ?? EXIT.completed);
  note(`Batch ${id} ${isStopped ? 'is stopped' : 'has ended'}: ${summarize(results)}`);
  if (isStopped) return note(`Any deadline runs on. ${CARRY_ON}`);
  if (results.some(({ kind, run, reason }) => kind !== 'answer' && (run || reason !== 'invalid_input'))) {
    note('To run the inputs that have no answer again, under a new deadline, add --retry.');
  }
}

function noteStart(status: BatchStatus, { tasks, options }: BatchRequest, { rows }: BatchFile): void {
  const { id, total, found, endedBefore, startedAt } = status;
  if (found === 'ended') {
    return note(`Batch ${id}, begun at ${startedAt}, is over. These are its results. To ask again, add --fresh.`);
  }
  const deadline = status.deadline === null ? null : Date.parse(status.deadline);
  const leftMs = timeLeft(deadline, Date.now());
  const time = deadline === null ? 'no deadline' : `${formatDuration(leftMs)} left`;
  const kept = endedBefore > 0 ? `, ${endedBefore} of them done` : '';
  const inputs = `${total} ${total === 1 ? 'input' : 'inputs'}${kept}, ${options.concurrency} at a time`;
  note(`Batch ${id} ${found === 'nothing' ? 'started' : 'is carried on'}: ${inputs}, with ${time}.`);
  if (resolveDeadline(options, Date.parse(startedAt)) !== deadline) {
    note('It keeps the time limit that it started with. For another, give it a new --id.');
  }
  const waiting = tasks.filter((task) => !('error' in task)).length - endedBefore;
  if (deadline !== null && waiting > options.concurrency) {
    const shareMs = shareOfTime(leftMs, waiting - 1, options.concurrency);
    note(`The first inputs have ${formatDuration(shareMs)} each, and what they leave goes to later ones.`);
    if (shareMs <= LEAST_SHARE_MS) note('The last inputs may never start. Give more time, or a higher --concurrency.');
  }
  const extras = [...new Set(rows.flatMap(({ extra }) => Object.keys(extra)))];
  if (extras.length > 0) note(`The agent is not given these fields, which are copied to the results: ${quote(extras)}`);
  note(`To see its runs: ${commandWords('list', '--label', `${BATCH_LABEL}=${id}`)}`);
}

/** The first Ctrl-C lets the runs in flight end, the second cancels them, and the third leaves. */
function takeInterrupts(batch: Batch<unknown>): void {
  onInterrupts([
    () => {
      batch.stop();
      note('Starting no more, and waiting for the runs in flight. Press Ctrl-C again to cancel them.');
    },
    () => {
      note('Cancelling. Press Ctrl-C again to leave at once.');
      batch.cancel().catch((error: unknown) => note(`Cannot cancel the runs: ${rootMessage(error)}`));
    },
    () => process.exit(EXIT.cancelled),
  ]);
}

/** Stays for the runs' hooks, and names those that did not finish. */
async function showAllHooks({ runs, connected }: Host, results: BatchResult<unknown>[]): Promise<void> {
  for (const { run } of results) if (run) await showHooks(runs.get(run.runId), run, connected);
}
