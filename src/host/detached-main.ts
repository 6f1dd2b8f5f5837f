// The process of a detached run whose code needs one. It exits with 0 once there is nothing left to do for the run.
import { once } from 'node:events';
import { TimeboxError } from '../core/errors.ts';
import { rootMessage } from '../core/text.ts';
import { AgentBuilder } from './agent-builder.ts';
import { beginJob, finishJob, type Job, type JobReply } from './detached-runs.ts';
import { enterDirectory } from './load-code.ts';
import { openHost } from './start-timebox.ts';
import { outliveStrayErrors } from './stray-errors.ts';

/** A worker whose server is gone would wait for it. */
const CLOSE_TIMEOUT_MS = 10_000;

const reply = (message: JobReply): Promise<unknown> => new Promise((sent) => process.send!(message, sent));

// This process has no stderr, so the server prints its reports.
outliveStrayErrors({ report: (problem) => void reply({ problem }), onFatal: () => process.exit(1) });
const stopped = new Promise<false>((resolve) => {
  for (const signal of ['SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(false));
});
// The server was killed, and the next one is about to carry the run on.
process.once('disconnect', () => process.exit(1));
const [{ job, graceMs }] = (await once(process, 'message')) as [{ job: Job; graceMs: number }];
try {
  // The home and the store may be named relative to the server's directory.
  const host = await openHost({ graceMs });
  enterDirectory(job.choices.cwd);
  const begun = await beginJob(job, host, new AgentBuilder(() => {}));
  await reply({ hasBegun: true });
  const isOver = await Promise.race([
    finishJob(begun, host, (problem) => reply({ problem })).then(() => true),
    stopped,
  ]);
  setTimeout(() => process.exit(1), graceMs + CLOSE_TIMEOUT_MS);
  await host.close();
  await Promise.all([begun.release(), host.connected.close()]);
  process.exit(isOver ? 0 : 1);
} catch (error) {
  const { code, message } = error instanceof TimeboxError ? error : { code: 'internal', message: rootMessage(error) };
  await reply({ error: { code, message } });
  process.exit(1);
}
