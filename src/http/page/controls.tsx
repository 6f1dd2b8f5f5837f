import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { isChildId } from '../../core/children.ts';
import { parseShift } from '../../core/control.ts';
import { formatDuration } from '../../core/duration.ts';
import { messageOf } from '../../core/text.ts';
import { Refusal, request, runPath, SERVER_AWAY } from './api.ts';
import { useRun } from './follow-run.ts';
import type { Run, Steer } from './run-tree.ts';
import { Button, Dialog, ACCIDENTAL_CLICK_MS, Pill, SteadyButton } from './widgets.tsx';
import { timeOfDay, type Standing } from './wording.ts';

/** One of a run's controls, from its press until its outcome is in the run's events. */
interface Control {
  isBusy: boolean;
  refusal?: Refusal;
  /** Resolves with whether the run took it. `hasShown` says when its outcome is on the page. */
  send(this: void, name: string, body: object, hasShown: () => boolean): Promise<boolean>;
}

const MAYBE_LOST = new Refusal({ code: 'away', message: 'The server did not answer, so this may not have arrived.' });

export function useControl(): Control {
  const { followed } = useRun();
  // This is a ref and not state, since a second press can come before the page is drawn again.
  const isDone = useRef<() => boolean>(() => true);
  const [outcome, setOutcome] = useState<{ refusal?: Refusal }>({});

  async function send(name: string, body: object, hasShown: () => boolean): Promise<boolean> {
    if (!isDone.current()) return false;
    const change = (check: () => boolean, refusal?: Refusal): void => {
      isDone.current = check;
      setOutcome({ refusal });
    };
    change(() => false);
    const haste = new Promise((resolve) => setTimeout(resolve, ACCIDENTAL_CLICK_MS));
    try {
      await request(runPath(followed.tree.root.id, `/${name}`), { body });
      void haste.then(() => change(hasShown));
      return true;
    } catch (error) {
      change(() => true, error === SERVER_AWAY ? MAYBE_LOST : (error as Refusal));
      return false;
    }
  }

  const isBusy = !isDone.current();
  // Another tab may undo the outcome, as by moving the deadline back, and that must not disable the control again.
  if (!isBusy) isDone.current = () => true;
  return { isBusy, refusal: outcome.refusal, send };
}

/** What the user is asked before something that cannot be undone. */
interface Question {
  title: string;
  text: string;
  yes: string;
  act(this: void): unknown;
}

/** The run's controls. When the run ends they are disabled and not removed, so that nothing on the page moves. */
export function Controls(): VNode {
  const { followed } = useRun();
  const { root } = followed.tree;
  const [moving, saying, finishing, cancelling] = [useControl(), useControl(), useControl(), useControl()];
  const [latest, setLatest] = useState<'move' | 'say' | 'finish' | 'cancel'>();
  const [question, ask] = useState<Question>();
  const [shift, setShift] = useState('10m');
  const [shiftProblem, setShiftProblem] = useState<string>();
  const [message, setMessage] = useState('');
  const [isCancelled, setCancelled] = useState(false);
  const isOver = followed.endedAt !== undefined;
  const isOff = isOver || followed.problem !== undefined || isCancelled;
  const { deadline } = followed;

  function moveDeadline(event: Event): void {
    event.preventDefault();
    setLatest('move');
    let ms: number;
    try {
      ms = parseShift(shift);
      setShiftProblem(undefined);
    } catch (error) {
      return setShiftProblem(messageOf(error));
    }
    const body = deadline === null ? { deadline: new Date(followed.now() + ms).toISOString() } : { by: ms };
    const act = (): unknown => moving.send('extend', body, () => followed.deadline !== deadline);
    // The server refuses a deadline that has passed, so there is nothing to ask about one.
    if (ms > 0 || (deadline ?? 0) + ms <= followed.now()) return void act();
    const text = `The run will have ${formatDuration(-ms)} less. Work that is cut for lack of time does not come back.`;
    ask({ title: 'Bring the deadline forward?', text, yes: 'Bring it forward', act });
  }

  async function say(event: Event): Promise<void> {
    event.preventDefault();
    setLatest('say');
    const before = root.steers.length;
    const isTaken = await saying.send('say', { text: message }, () => root.steers.length > before);
    // What was typed while the message was on its way is the start of the next.
    if (isTaken) setMessage((typed) => (typed.startsWith(message) ? typed.slice(message.length) : typed));
  }

  const finish: Question = {
    title: 'Finish now?',
    text: 'The work in flight is cut, and the model answers from what it has. It cannot go back to its tools afterwards.',
    yes: 'Finish now',
    act: () => (setLatest('finish'), finishing.send('finish', {}, () => root.state?.finishing === true)),
  };
  const cancel: Question = {
    title: 'Cancel this run?',
    text: 'It ends at once, with no answer. Its drafts and its work so far are kept, and a new run can resume from them.',
    yes: 'Cancel the run',
    act: () => (setLatest('cancel'), cancelling.send('cancel', {}, () => true).then(setCancelled)),
  };

  const pressed = latest && { move: moving, say: saying, finish: finishing, cancel: cancelling }[latest];
  // Once the run is over, advice on how to try again is out of date.
  const isRefusalCurrent = !isOver || pressed?.refusal?.code === 'run_state';
  const refusal = isRefusalCurrent ? (latest === 'move' && shiftProblem) || pressed?.refusal?.message : undefined;
  function describeProgress(): string | undefined {
    if (isOver) return 'The run has ended, so it takes no more controls.';
    if (pressed?.isBusy) return 'Sending…';
    if (isCancelled) return 'The run will end as soon as its worker hears of the cancellation.';
    if (root.state?.finishing) return 'The run has been asked to finish.';
    if (latest === 'move' && !question && deadline !== null) return `The deadline is ${timeOfDay(deadline)}.`;
    return undefined;
  }

  return (
    <div class="controls" role="group" aria-label="Controls">
      <form class="joined message" onSubmit={say}>
        <input
          aria-label="Message"
          placeholder="A message for the model"
          aria-invalid={latest === 'say' && !!refusal}
          value={message}
          onInput={({ currentTarget }) => setMessage(currentTarget.value)}
        />
        <Button isDisabled={isOff || saying.isBusy}>Send</Button>
      </form>
      {!isChildId(root.id) && (
        <form class="joined" onSubmit={moveDeadline}>
          <input
            class="short"
            aria-label={deadline === null ? 'Time until the deadline' : 'Time to add, or with a minus to take away'}
            aria-invalid={latest === 'move' && !!refusal}
            value={shift}
            onInput={({ currentTarget }) => setShift(currentTarget.value)}
          />
          <Button class="shift" isDisabled={isOff || moving.isBusy}>
            {deadline === null ? 'Set deadline' : 'Move deadline'}
          </Button>
        </form>
      )}
      <Button isDisabled={isOff || finishing.isBusy || root.state?.finishing} onPress={() => ask(finish)}>
        Finish…
      </Button>
      <Button class="danger" isDisabled={isOff || cancelling.isBusy} onPress={() => ask(cancel)}>
        Cancel…
      </Button>
      <p class={refusal ? 'outcome refusal' : 'outcome faint'} role="status">
        {refusal ?? describeProgress()}
      </p>
      {question && <Confirmation question={question} isOver={isOver} onClose={() => ask(undefined)} />}
    </div>
  );
}

function Confirmation(props: { question: Question; isOver: boolean; onClose(this: void): void }): VNode {
  const { question, isOver, onClose } = props;
  return (
    <Dialog class="confirmation stack" title={question.title} onClose={onClose}>
      {(close) => (
        <>
          <h2>{question.title}</h2>
          <p>{question.text}</p>
          <p class="row">
            <Button onPress={close}>Go back</Button>
            <SteadyButton class="primary" isDisabled={isOver} onPress={() => (question.act(), close())}>
              {question.yes}
            </SteadyButton>
          </p>
          <p class="outcome refusal" role="status">
            {isOver && 'The run has ended meanwhile.'}
          </p>
        </>
      )}
    </Dialog>
  );
}

/** The messages that were sent to the run, from any tab or program, and whether the model has had them. */
export function Messages(): VNode | null {
  const { followed } = useRun();
  const { root } = followed.tree;
  if (root.steers.length === 0) return null;
  const unread: Standing =
    followed.endedAt === undefined
      ? { text: 'Waiting for the next step', tone: 'live' }
      : { text: 'Not delivered before the end', tone: 'cut' };
  return (
    <section class="card">
      <h2>Your messages</h2>
      <ul class="messages" aria-live="polite">
        {root.steers.map((steer, index) => (
          <li key={index}>
            <span dir="auto">{steer.text}</span>
            <Pill {...(isDelivered(steer, root) ? { text: 'Delivered', tone: 'good' } : unread)} />
          </li>
        ))}
      </ul>
    </section>
  );
}

/**
 * A run of phases passes a message on to the phase that is running, and tells it to the later ones in their prompts.
 */
function isDelivered({ text, addedAt, isRead }: Steer, { state, children }: Run): boolean {
  if (isRead || addedAt === undefined || !state?.policy?.phases) return isRead;
  return children.some((phase) => {
    const passedOn = phase.steers.findLast((steer) => steer.text === text);
    if (passedOn) return isDelivered(passedOn, phase);
    return phase.call!.from >= addedAt && (phase.latestCall !== undefined || phase.children.length > 0);
  });
}
