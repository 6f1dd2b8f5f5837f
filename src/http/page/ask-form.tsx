import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId, useRef, useState } from 'preact/hooks';
import { BATCH_INDEX_LABEL, BATCH_LABEL } from '../../contract/names.ts';
import { formatDuration } from '../../core/duration.ts';
import type { RunStatus } from '../../core/run-status.ts';
import { askAddress, runAddress } from './address.ts';
import { readJson, runPath, Refusal, useLoaded, type Reply } from './api.ts';
import { Button, Pending, useTitle } from './widgets.tsx';

/** The run that a form is filled in from. */
interface Earlier {
  how: 'resume' | 'again';
  runId: string;
  request: Reply<'RunRequest'>;
}

/** What is typed, under the names of the API's fields. An empty `agent` or `draft` leaves the choice to the server. */
interface Typed {
  prompt: string;
  agent: string;
  limit: 'budget' | 'deadline' | 'none';
  budget: string;
  deadline: string;
  draft: string;
}

const USUAL_BUDGET = '20m';
const SHOWN_FIELDS = ['prompt', 'agent', 'budget', 'deadline', 'draft'];

export function AskView({ address }: { address: URLSearchParams }): VNode {
  const how = (['resume', 'again'] as const).find((name) => address.get(name));
  const runId = how && address.get(how)!;
  const agents = useLoaded<string[]>('/agents');
  const request = useLoaded<Reply<'RunRequest'>>(runId && runPath(runId, '/request'));
  const title = how === 'resume' ? 'Resume a run' : how === 'again' ? 'Ask again' : 'New run';
  useTitle(title);

  const earlier = how && request.value && { how, runId: runId!, request: request.value };
  return (
    <section class="card narrow stack">
      <h1>{title}</h1>
      {agents.value === undefined || (how && !earlier) ? (
        <Pending error={agents.error ?? request.error} />
      ) : agents.value.length === 0 ? (
        <p>
          This server has no agent, so it cannot start a run. Start it with <code>--agent FILE</code> or{' '}
          <code>--model NAME</code>.
        </p>
      ) : (
        <AskForm agents={agents.value} earlier={earlier} />
      )}
    </section>
  );
}

function AskForm({ agents, earlier }: { agents: string[]; earlier?: Earlier }): VNode {
  const choosesByBudget = agents.join() === 'research,deep-research';
  // What is typed outlives a look at another view, and a reload.
  const keptAs = `timebox-form ${askAddress(earlier)}`;
  const [typed, setTyped] = useState<Typed>(() => {
    return (
      JSON.parse(sessionStorage.getItem(keptAs) ?? 'null') ?? prefilled(choosesByBudget ? '' : agents[0]!, earlier)
    );
  });
  const [refusal, setRefusal] = useState<Refusal>();
  const [isSending, setSending] = useState(false);
  // If the reply to a start is lost, the same form sent again finds that run, and does not start a second.
  const id = useRef(newRunId());
  const form = useRef<HTMLFormElement>(null);
  const isResume = earlier?.how === 'resume';
  const resumed = isResume ? earlier.runId : earlier?.request.resume;

  useEffect(() => form.current!.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [refusal]);

  async function submit(event: Event): Promise<void> {
    event.preventDefault();
    if (isSending) return;
    if (typed.limit === 'deadline' && typed.deadline === '') {
      return setRefusal(new Refusal({ code: 'invalid_input', field: 'deadline', message: 'Choose a day and a time.' }));
    }
    setSending(true);
    try {
      const body = { ...bodyOf(typed, earlier), id: id.current, ifExists: 'attach' };
      const { runId } = await readJson<RunStatus>('/runs', { body });
      sessionStorage.removeItem(keptAs);
      if (form.current) location.hash = runAddress(runId);
    } catch (error) {
      setRefusal(error as Refusal);
      setSending(false);
    }
  }

  const bind = (name: keyof Typed): { value: string; onInput(event: Event): void } => ({
    value: typed[name],
    onInput(event) {
      const { value } = event.currentTarget as HTMLInputElement;
      id.current = newRunId();
      setTyped({ ...typed, [name]: value });
      if (refusal?.field === name || name === 'limit') setRefusal(undefined);
      sessionStorage.setItem(keptAs, JSON.stringify({ ...typed, [name]: value }));
    },
  });
  const refusalOf = (name: string): string | undefined => (refusal?.field === name ? refusal.message : undefined);
  const lacksAgent = typed.agent !== '' && !agents.includes(typed.agent);

  return (
    <form ref={form} class="stack" onSubmit={submit} noValidate>
      {resumed && (
        <p>
          The new run goes on from all that <a href={runAddress(resumed)}>{resumed}</a> said and found. That run stays
          as it is.
        </p>
      )}
      <Field label={resumed ? 'Message (optional)' : 'Question'} refusal={refusalOf('prompt')}>
        {(described) => <textarea rows={6} dir="auto" {...bind('prompt')} {...described} />}
      </Field>
      <Field
        label="Agent"
        hint={lacksAgent && "This server does not have that run's agent. Choose another, or use the timebox command."}
        refusal={refusalOf('agent')}
      >
        {(described) => (
          <select {...bind('agent')} {...described}>
            {choosesByBudget && <option value="">The one that suits the time</option>}
            {[...agents, ...(lacksAgent ? [typed.agent] : [])].map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
        )}
      </Field>
      <div class="pair">
        <Field label="Time limit">
          {(described) => (
            <select {...bind('limit')} {...described}>
              <option value="budget">A length of time</option>
              <option value="deadline">A time of day</option>
              <option value="none">None</option>
            </select>
          )}
        </Field>
        {typed.limit === 'budget' && (
          <Field label="Budget" hint="Such as 10m or 1h 30m." refusal={refusalOf('budget')}>
            {(described) => <input {...bind('budget')} {...described} />}
          </Field>
        )}
        {typed.limit === 'deadline' && (
          <Field label="Deadline" hint="In your own time zone." refusal={refusalOf('deadline')}>
            {(described) => <input type="datetime-local" {...bind('deadline')} {...described} />}
          </Field>
        )}
      </div>
      <Field
        label="Drafts"
        hint="A draft is a whole answer from the work so far. You keep it if time runs out."
        refusal={refusalOf('draft')}
      >
        {(described) => (
          <select {...bind('draft')} {...described}>
            <option value="">As the agent has it</option>
            <option value="true">Write drafts</option>
            <option value="auto">Write drafts if the budget is long enough</option>
            <option value="false">Write none</option>
          </select>
        )}
      </Field>
      <p class="refusal" role="alert">
        {refusal && !SHOWN_FIELDS.includes(refusal.field ?? '') && refusal.message}
        {refusal?.code === 'away' && ' What you typed is kept, and it is safe to send it again.'}
      </p>
      <div>
        <Button class="primary" isDisabled={isSending}>
          {isResume ? 'Resume' : 'Start'}
        </Button>
      </div>
    </form>
  );
}

function Field(props: {
  label: string;
  hint?: string | false;
  refusal?: string;
  children(
    this: void,
    described: { id: string; 'aria-describedby': string; 'aria-invalid': boolean },
  ): ComponentChildren;
}): VNode {
  const { label, hint, refusal, children } = props;
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, 'aria-describedby': `${id}-note`, 'aria-invalid': refusal !== undefined })}
      <small id={`${id}-note`} class={refusal ? 'refusal' : 'faint'} aria-live="polite">
        {refusal ?? hint}
      </small>
    </div>
  );
}

function prefilled(usualAgent: string, earlier: Earlier | undefined): Typed {
  const { prompt = '', agent = usualAgent, budget, draft = '' } = earlier?.request ?? {};
  return {
    prompt: earlier?.how === 'again' ? prompt : '',
    agent,
    limit: earlier && budget === undefined ? 'none' : 'budget',
    budget: budget === undefined ? USUAL_BUDGET : formatDuration(budget),
    deadline: '',
    draft: String(draft),
  };
}

function bodyOf({ prompt, agent, limit, budget, deadline, draft }: Typed, earlier: Earlier | undefined): object {
  const resume = earlier?.how === 'resume' ? earlier.runId : earlier?.request.resume;
  // The new run is no part of the old one's batch, and would otherwise be counted there.
  const { [BATCH_LABEL]: batch, [BATCH_INDEX_LABEL]: index, ...labels } = earlier?.request.labels ?? {};
  return {
    agent: agent || undefined,
    prompt: resume && prompt.trim() === '' ? undefined : prompt,
    ...(limit === 'budget' && { budget }),
    ...(limit === 'deadline' && { deadline: new Date(deadline).toJSON() ?? deadline }),
    draft: { true: true, false: false, auto: 'auto' }[draft],
    resume,
    ...(earlier && { labels: index === undefined ? { [BATCH_LABEL]: batch, ...labels } : labels }),
    countdown: earlier?.request.countdown,
    // The earlier reserve is kept only with the same budget. The form has no field for it, so the user could not fix
    // one that did not fit a new budget.
    reserve: limit === 'budget' && budget === prefilled('', earlier).budget ? earlier?.request.reserve : undefined,
    contextOf: earlier?.how === 'again' ? earlier.runId : undefined,
  };
}

function newRunId(): string {
  const bytes = [...crypto.getRandomValues(new Uint8Array(5))];
  return `run-${bytes.map((byte) => byte.toString(16).padStart(2, '0')).join('')}`;
}
