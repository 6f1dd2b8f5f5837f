import { ApplicationFailure, CancelledFailure } from '@temporalio/activity';
import { retryDeliveryForMsOf } from '../src/agent/agent-limits.ts';
import type { Activities } from '../src/contract/activities.ts';
import { TimeboxError } from '../src/core/errors.ts';
import { USUAL_HEARTBEAT_TIMEOUT_MS } from '../src/core/policy.ts';
import { rootMessage } from '../src/core/text.ts';
import { redact } from '../src/models/redact.ts';
import { briefPhase } from './brief-phase.ts';
import { readUsageOfCall } from './call-meter.ts';
import { callModel } from './call-model.ts';
import { deliver } from './deliver.ts';
import { adoptDraft } from './drafts.ts';
import { openRun } from './open-run.ts';
import { readChild } from './read-child.ts';
import { joinCall, readOutcome, readReplyOutcome, recoverToolCall } from './recover-call.ts';
import { runHooks } from './run-hooks.ts';
import { runTool } from './run-tool.ts';
import { sealRecord } from './seal-record.ts';
import { WorkerState, type ActivityOptions } from './worker-state.ts';

export function createActivities(options: ActivityOptions): Activities {
  const worker = new WorkerState(options);
  return withSafeFailures({
    timeboxOpenRun: (request) => openRun(worker, request),
    timeboxCallModel: (request) => callModel(worker, request),
    timeboxRunTool: (request) => runTool(worker, request),
    timeboxJoinCall: (request) => joinCall(worker, request),
    timeboxReadOutcome: ({ run, id }) => readOutcome(worker.run(run).record, id),
    timeboxReadCallUsage: (request) => readUsageOfCall(worker, request),
    timeboxReadChild: (request) => readChild(options.store, request),
    timeboxRecoverToolCall: (request) => recoverToolCall(worker, request),

    async timeboxRecoverModelCall({ tail, call }) {
      const { record } = await worker.write(tail);
      return readReplyOutcome(record, call);
    },

    async timeboxWriteLog({ tail }) {
      await worker.write(tail);
    },

    timeboxBriefPhase: (request) => briefPhase(worker, request),
    timeboxAdoptDraft: (request) => adoptDraft(worker, request),
    timeboxDeliver: (request) => deliver(worker, request),
    timeboxSealRecord: (request) => sealRecord(worker, request),

    async timeboxPrepareHooks(request) {
      await sealRecord(worker, request);
      const retryDeliveryForMs = retryDeliveryForMsOf(worker.findAgent(request.tail.runId, request.agent));
      return { heartbeatTimeoutMs: options.heartbeatTimeoutMs ?? USUAL_HEARTBEAT_TIMEOUT_MS, retryDeliveryForMs };
    },

    async timeboxRunHooks(request) {
      await runHooks(worker, request);
      options.resolver.onEnded?.(request.runId);
    },
  });
}

/**
 * An activity's failure goes into Temporal's history, so each error is reduced to its message, with secrets removed. A
 * `TimeboxError` is not retried.
 */
function withSafeFailures(activities: Activities): Activities {
  const guarded = Object.entries(activities).map(
    ([name, activity]: [string, (request: unknown) => Promise<unknown>]) => [
      name,
      (request: unknown) =>
        activity(request).catch((error: unknown) => {
          if (error instanceof ApplicationFailure || error instanceof CancelledFailure) throw error;
          const code = error instanceof TimeboxError ? error.code : undefined;
          throw ApplicationFailure.create({ message: redact(rootMessage(error)), type: code, nonRetryable: !!code });
        }),
    ],
  );
  return Object.fromEntries(guarded);
}
