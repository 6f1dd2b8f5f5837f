import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.ts';
import { runAddress } from './address.ts';
import { Input, useInput } from './call-details.tsx';
import { useControl } from './controls.tsx';
import { useRun } from './follow-run.ts';
import { isAwaitingApproval, pathOf, type ToolCall } from './run-tree.ts';
import { Button, Pending, SteadyButton } from './widgets.tsx';
import { count, lineageOf, standingOf } from './wording.ts';

/**
 * The calls that wait for approval. A decided card stays in place until the user clears it, and a new card goes last.
 * Otherwise the second half of a double click could approve a call that had just moved under the pointer.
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

  const heading = waiting.length > 0 ? `${count(waiting.length, 'call')} to approve` : 'Nothing to approve';

  function clearDecided(): void {
    for (const call of shown) if (!isWaiting(call)) shown.delete(call);
    setClearings((clearings) => clearings + 1);
  }

  return (
    <section class={waiting.length > 0 ? 'card approvals asks' : 'card approvals'}>
      {waiting.length > 0 && <JumpToApproval key={waiting[0]!.key} call={waiting[0]!} text={heading} />}
      <header class="row spread">
        <h2 aria-live="polite">{heading}</h2>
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

const cardIdOf = (call: ToolCall): string => `approval-${pathOf(call)}`;

/** Floats over the page while the call's card is off the screen, as it is for somebody who is reading the draft. */
function JumpToApproval({ call, text }: { call: ToolCall; text: string }): VNode | null {
  const [isInSight, setInSight] = useState(true);
  const card = (): HTMLElement => document.getElementById(cardIdOf(call))!;
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => setInSight(entries.at(-1)!.isIntersecting));
    observer.observe(card());
    return () => observer.disconnect();
  }, []);
  return isInSight ? null : (
    <Button class="floating asking" onPress={() => card().focus()}>
      {text}
    </Button>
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
  // Once the call has its outcome, only a `run_state` error still matters. Any other, such as that no worker answered,
  // is out of date.
  const problem = isWaiting
    ? refusal?.message
    : refusal?.code === 'run_state' && `Your choice came too late. ${outcome}`;

  return (
    <article id={cardIdOf(call)} tabIndex={-1} class="approval" aria-label={`${name}, call ${path}`}>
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
        class={problem ? 'outcome refusal' : 'outcome'}
        title={outcome}
        aria-live={isWaiting && !refusal ? 'off' : 'polite'}
      >
        {problem || outcome}
      </p>
    </article>
  );
}
