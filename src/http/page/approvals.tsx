import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.ts';
import { runAddress } from './address.ts';
import { Input, useInput } from './call-details.tsx';
import { useControl } from './controls.tsx';
import { useRun } from './follow-run.ts';
import { isAwaitingApproval, pathOf, type ToolCall } from './run-tree.ts';
import { Button, Pending, SteadyButton } from './widgets.tsx';
import { count, lineageOf, standingOf } from './wording.ts';

/**
 * The calls that wait for approval. A card stays where it is once it is decided, until the user clears it, and a new one
 * goes last. So a second click can only land on the card that took the first.
 */
export function Approvals(): VNode | null {
  const { followed } = useRun();
  const isWaiting = (call: ToolCall): boolean => isAwaitingApproval(call) && followed.endedAt === undefined;
  const [shown] = useState(() => new Set<ToolCall>());
  const [, setClearings] = useState(0);
  const waiting = followed.tree.approvals.filter(isWaiting);
  for (const call of waiting) shown.add(call);
  const hasShownAny = useRef(false);
  hasShownAny.current ||= shown.size > 0;
  if (!hasShownAny.current) return null;

  function clearDecided(): void {
    for (const call of shown) if (!isWaiting(call)) shown.delete(call);
    setClearings((clearings) => clearings + 1);
  }

  return (
    <section class={waiting.length > 0 ? 'card approvals asks' : 'card approvals'}>
      <header class="row spread">
        <h2 aria-live="polite">
          {waiting.length > 0 ? `${count(waiting.length, 'call')} to approve` : 'Nothing to approve'}
        </h2>
        <Button class="link" isDisabled={shown.size === waiting.length} onPress={clearDecided}>
          Clear decided
        </Button>
      </header>
      {[...shown].map((call) => (
        <Approval key={call.key} call={call} isWaiting={isWaiting(call)} />
      ))}
    </section>
  );
}

function Approval({ call, isWaiting }: { call: ToolCall; isWaiting: boolean }): VNode {
  const { followed } = useRun();
  const { isBusy, refusal, send } = useControl();
  const [reason, setReason] = useState('');
  const input = useInput(call);
  const { run, name, decision } = call;
  const path = pathOf(call);
  const isOff = !isWaiting || isBusy || followed.problem !== undefined;
  const decide = (how: 'approve' | 'deny', more = {}): void =>
    void send(how, { call: path, ...more }, () => !isAwaitingApproval(call));

  function describeOutcome(): string | undefined {
    if (decision) return decision.approved ? 'Approved.' : `Denied${decision.reason ? `: ${decision.reason}` : '.'}`;
    if (!isWaiting) return `No longer waiting. ${standingOf(call, true).text}.`;
    if (isBusy) return 'Sending…';
    const expiresAt = run.state!.openCalls.find(({ id }) => id === call.id)?.expiresAt;
    return expiresAt === undefined ? undefined : `It waits for ${formatDuration(expiresAt - followed.now())} more.`;
  }
  const outcome = describeOutcome();

  return (
    <article class="approval" aria-label={`${name}, call ${path}`}>
      <h3>
        <code>{name}</code> <span class="faint">call {path}</span>
      </h3>
      <p class="asker">
        {run.call ? <a href={runAddress(run.id)}>{lineageOf(run)}</a> : `The agent ${run.state!.agent}`} asks to run it
        with this input.
      </p>
      {run.call && (
        <p class="faint task" dir="auto">
          Its task: {run.prompt}
        </p>
      )}
      {input.value ? <Input value={input.value.input} /> : <Pending error={input.error} />}
      <div class="row decide">
        <SteadyButton
          class="primary"
          label={`Approve ${name} ${path}`}
          isDisabled={isOff || !input.value}
          onPress={() => decide('approve')}
        >
          Approve
        </SteadyButton>
        <input
          aria-label={`Reason to deny ${name} ${path}`}
          placeholder="A reason to deny it (optional)"
          maxLength={2000}
          readOnly={!isWaiting}
          value={reason}
          onInput={({ currentTarget }) => setReason(currentTarget.value)}
        />
        <SteadyButton
          class="danger"
          label={`Deny ${name} ${path}`}
          isDisabled={isOff}
          onPress={() => decide('deny', { reason: reason.trim() || undefined })}
        >
          Deny
        </SteadyButton>
      </div>
      <p
        class={refusal ? 'outcome refusal' : 'outcome'}
        title={outcome}
        aria-live={isWaiting && !refusal ? 'off' : 'polite'}
      >
        {refusal && !isWaiting ? `Your choice came too late. ${outcome}` : (refusal ?? outcome)}
      </p>
    </article>
  );
}
