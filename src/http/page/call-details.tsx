import { createContext, type ComponentChildren, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.ts';
import { searchPatternOf } from '../../core/text.ts';
import { runAddress } from './address.ts';
import { runPath, useLoaded, type Loaded, type Reply } from './api.ts';
import { useRun } from './follow-run.ts';
import type { Message, ModelCall, Span, ToolCall } from './run-tree.ts';
import { Button, Dialog, Fold, Pending, Pill } from './widgets.tsx';
import { clockText, count, lineageOf, standingOf, titleOf } from './wording.ts';

const SHOWN_AT_ONCE = 50;
/** Characters that show as nothing, or that turn the text around them back to front. */
const UNSEEN = /[^\P{Cc}\n\t]|[\p{Cf}\p{Zl}\p{Zp}]/gu;

export const MESSAGE_NAMES: Record<Message['event']['kind'], string> = {
  prompt: 'Question',
  steer: 'Your message',
  resume: 'Told that it is resumed',
  notice: 'Told to wrap up',
  countdown: 'Told the time left',
  carry_on: 'Told to carry on',
  extension: 'Told that it has more time',
  correction: 'Told what is wrong with its answer',
};

/** The text that is being searched for, which is marked wherever it is shown. */
export const SearchContext = createContext('');

export function Marked({ text }: { text: string }): VNode {
  const sought = useContext(SearchContext);
  if (sought === '') return <>{text}</>;
  const { source, flags } = searchPatternOf(sought);
  return (
    <>
      {text
        .split(new RegExp(`(${source})`, flags))
        .map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}
    </>
  );
}

function Part({ name, children }: { name: string; children: ComponentChildren }): VNode {
  return (
    <div class="part">
      <p class="caption">{name}</p>
      {children}
    </div>
  );
}

export function TextPart({ name, text, isError }: { name: string; text?: string; isError?: boolean }): VNode | null {
  if (!text) return null;
  return (
    <Part name={name}>
      <pre class={isError ? 'error' : undefined} dir="auto" tabIndex={0}>
        <Marked text={text} />
      </pre>
    </Part>
  );
}

/** A tool's whole input, a field to a row. Nothing in it is hidden, since a person may be about to approve it. */
export function Input({ value }: { value: unknown }): VNode {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  const fields: [string, unknown][] = isObject ? Object.entries(value) : [['input', value]];
  const visible = (text: string): string =>
    text.replaceAll(UNSEEN, (unseen) => `\\u{${unseen.codePointAt(0)!.toString(16).toUpperCase()}}`);
  if (fields.length === 0) return <p class="faint">Its input is empty, or could not be read.</p>;
  return (
    <dl class="input" tabIndex={0}>
      {fields.map(([name, field]) => (
        <div key={name}>
          <dt>{visible(name)}</dt>
          <dd class={typeof field === 'string' ? 'string' : undefined}>
            <Marked text={visible(typeof field === 'string' ? field : JSON.stringify(field, null, 2))} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** What a model call wrote. It is read once more when the call ends. */
export function useModelCall(call: ModelCall | undefined): Loaded<Reply<'ModelCall'>> {
  return useLoaded(call && runPath(call.run.id, `/model-calls/${call.started.call}`), { version: call?.to });
}

export function useInput({ askedBy, id }: ToolCall): Loaded<{ input: unknown }> {
  const { value, error } = useModelCall(askedBy);
  return { value: value?.toolCalls[Number(id.split('.')[1]) - 1], error };
}

/** A span's name, how it stands, and when it was. */
export function SpanHeading({ span }: { span: Span }): VNode {
  const { followed } = useRun();
  const sinceStartMs = span.from - Date.parse(followed.status!.startedAt);
  return (
    <span class="row span-heading">
      <strong>{titleOf(span)}</strong>
      <Pill {...standingOf(span, followed.endedAt !== undefined)} />
      <small class="faint">
        at {clockText(sinceStartMs)}
        {span.to !== undefined && `, for ${formatDuration(span.to - span.from)}`}
      </small>
    </span>
  );
}

export function ModelOutput({ call }: { call: ModelCall }): VNode {
  const { value, error } = useModelCall(call);
  const { ended } = call;
  const usage = ended?.type === 'model_call_failed' ? ended.failure.usage : ended?.usage;
  const sought = useContext(SearchContext);
  return (
    <>
      <TextPart name="Added to its request" text={value?.prompt} />
      {value?.reasoning && (
        <Fold summary="Reasoning" startsOpen={sought !== '' && searchPatternOf(sought).test(value.reasoning)}>
          {() => <TextPart name="What it thought" text={value.reasoning} />}
        </Fold>
      )}
      {value === undefined && <Pending error={error} />}
      <TextPart name={ended?.type === 'model_call_succeeded' ? 'Output' : 'Output so far'} text={value?.text} />
      <TextPart name="Error" text={ended?.type === 'model_call_failed' ? ended.failure.message : undefined} isError />
      {usage && (
        <p class="row about">
          {ended?.type === 'model_call_succeeded' && <span>{ended.model}</span>}
          <span>{count(usage.inputTokens, 'token')} in</span>
          <span>{usage.outputTokens.toLocaleString('en')} out</span>
        </p>
      )}
    </>
  );
}

export function ToolDetails({ call }: { call: ToolCall }): VNode {
  const { run, id, ended, child, decision } = call;
  const input = useInput(call);
  const isStored = ended !== undefined && ended.text === undefined;
  const result = useLoaded<Reply<'ToolResult'>>(isStored ? runPath(run.id, `/tool-results/${id}`) : undefined);
  const isError = ended?.state !== 'succeeded';
  const text = ended?.text ?? result.value?.text;
  return (
    <>
      {call.askedBy ? (
        <Part name="Input">{input.value ? <Input value={input.value.input} /> : <Pending error={input.error} />}</Part>
      ) : (
        <TextPart name="Task" text={child?.prompt} />
      )}
      {decision && <p>{decision.approved ? 'It was approved.' : 'It was denied.'}</p>}
      {isStored && result.value === undefined && <Pending error={result.error} />}
      <TextPart
        name={ended?.state === 'failed' && !child ? 'Error' : isError ? 'What the model was told' : 'Output'}
        text={text}
        isError={ended?.state === 'failed' && !child}
      />
      {text === '' && <p class="faint">It returned no text.</p>}
      {result.value?.artifact && (
        <p class="faint">
          The model was given this first part. The whole is in the file <code>{result.value.artifact}</code>.
        </p>
      )}
      {child && (
        <p>
          <a href={runAddress(child.id)}>Open this run by itself</a>
        </p>
      )}
    </>
  );
}

/** A model call is sent the whole conversation. This is the end of that: what came since the step before. */
function ModelInput({ call }: { call: ModelCall }): VNode {
  const { steps } = call.run;
  const { items } = steps.get(call.started.step)!;
  const results = steps.get(call.started.step - 1)?.items.filter((item) => item.kind === 'tool') ?? [];
  const messages = items.slice(0, items.indexOf(call)).filter((item) => item.kind === 'message');
  return (
    <Part name="Input">
      <p class="faint">The conversation so far, which ends with this.</p>
      {results.map((result) => (
        <Fold key={result.key} summary={`The result of ${result.name}`}>
          {() => <ToolDetails call={result} />}
        </Fold>
      ))}
      {messages.map(({ key, event }) => (
        <TextPart key={key} name={MESSAGE_NAMES[event.kind]} text={event.text} />
      ))}
    </Part>
  );
}

function SpanDetails({ span }: { span: Span }): VNode {
  if (span.kind === 'tool') return <ToolDetails call={span} />;
  if (span.kind === 'wait') {
    return (
      <>
        <TextPart name={span.cause === 'provider' ? 'The error that it waited after' : 'Why'} text={span.text} />
        {span.call && <ToolDetails call={span.call} />}
      </>
    );
  }
  const asked = span.run.steps
    .get(span.started.step)!
    .items.filter((item) => item.kind === 'tool' && item.askedBy === span);
  return (
    <>
      <ModelInput call={span} />
      <ModelOutput call={span} />
      {asked.length > 0 && (
        <Part name="The tools that it called">
          <SpanList spans={asked as ToolCall[]} />
        </Part>
      )}
    </>
  );
}

function SpanList({ spans }: { spans: Span[] }): VNode {
  const [shown, setShown] = useState(SHOWN_AT_ONCE);
  return (
    <>
      {spans.slice(0, shown).map((span) => (
        <Fold key={span.key} class="listed" summary={<SpanHeading span={span} />}>
          {() => <SpanDetails span={span} />}
        </Fold>
      ))}
      {spans.length > SHOWN_AT_ONCE && (
        <Button isDisabled={shown >= spans.length} onPress={() => setShown(shown + SHOWN_AT_ONCE)}>
          Show more ({Math.max(0, spans.length - shown)} left)
        </Button>
      )}
    </>
  );
}

/** The details of what a bar stands for, at the side of the page. */
export function SpanDrawer({ spans, onClose }: { spans: Span[]; onClose(this: void): void }): VNode {
  const [first] = spans as [Span];
  const title = spans.length === 1 ? titleOf(first) : count(spans.length, first.kind === 'wait' ? 'wait' : 'call');
  const lineage = spans.every(({ run }) => run === first.run) && lineageOf(first.run);
  return (
    <Dialog class="drawer" title={title} onClose={onClose}>
      {(close) => (
        <>
          <header class="row spread">
            <h2>{spans.length === 1 ? <SpanHeading span={first} /> : title}</h2>
            <Button onPress={close}>Close</Button>
          </header>
          {lineage && <p class="faint">In {lineage}</p>}
          {spans.length === 1 ? <SpanDetails span={first} /> : <SpanList spans={spans} />}
        </>
      )}
    </Dialog>
  );
}
