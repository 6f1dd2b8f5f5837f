import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.ts';
import { messageOf } from '../../core/text.ts';
import { download, runPath, saveFile, useLoaded, type Loaded, type Reply } from './api.ts';
import { useRun, type FollowedRun } from './follow-run.ts';
import { Button, Fold, hasSelection, Pending, useHeld } from './widgets.tsx';
import { ageText } from './wording.ts';

type BestText = NonNullable<Reply<'BestText'>>;

/** The run's best text. It is read when there is a new draft and when the run ends, and at no other time. */
export function useBestText(): Loaded<Reply<'BestText'>> {
  const { tree, status, endedAt } = useRun().followed;
  const draftAt = tree.root.state?.draft?.at;
  const path = (draftAt ?? endedAt) === undefined ? undefined : runPath(tree.root.id, '/text');
  return useLoaded(path, { version: [draftAt, endedAt, status!.provisional].join() });
}

export function Answer({ best }: { best: Loaded<Reply<'BestText'>> }): VNode {
  const { followed } = useRun();
  const report = useRef<HTMLDivElement>(null);
  const section = useRef<HTMLElement>(null);
  const shown = useHeld(
    best.value,
    report,
    (element) => element.matches(':focus-within, :has(:popover-open)') || hasSelection(element),
  );
  const isAwaited = followed.endedAt !== undefined && (best.value === undefined || best.isOutdated);
  const [title, explanation] = describeText(shown, followed);

  function showNewer(): void {
    getSelection()?.removeAllRanges();
    section.current!.focus({ preventScroll: true });
  }

  return (
    <section id="answer" ref={section} class="card answer" tabIndex={-1} aria-labelledby="answer-title">
      <header class="row spread">
        <h2 id="answer-title">{title}</h2>
        {shown && <CopyAndDownload best={shown} isCurrent={shown === best.value} />}
      </header>
      <p class="faint">{isAwaited ? 'The run has ended, and its final text has not come yet.' : explanation}</p>
      {(isAwaited || best.error) && <Pending error={best.error} />}
      {shown && (
        <div ref={report}>
          {shown !== best.value && (
            <Button class="primary floating newer" onPress={showNewer}>
              Show the newer text
            </Button>
          )}
          <ReportHtml html={shown.html} />
        </div>
      )}
      <Fold summary="Files">{() => <FileList />}</Fold>
    </section>
  );
}

/** The server has escaped all HTML in the text. This is the one place where the page takes markup. */
function ReportHtml({ html }: { html: string }): VNode {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    for (const link of holder.current!.querySelectorAll('a')) link.target = '_blank';
    for (const passage of holder.current!.querySelectorAll('aside')) passage.tabIndex = 0;
  }, [html]);
  return <div ref={holder} class="report" dir="auto" dangerouslySetInnerHTML={{ __html: html }} />;
}

/** A heading, and a sentence that says whether the text is a whole answer, a forced one, a draft or a fragment. */
function describeText(best: Reply<'BestText'> | undefined, followed: FollowedRun): [string, string] {
  const { status, endedAt } = followed;
  switch (best?.kind) {
    case 'answer':
      return status!.forced
        ? [
            'Forced answer',
            'The model had to answer from what it had, with its tools off. Its work may not have been done.',
          ]
        : ['Answer', 'This is a whole answer.'];
    case 'summary':
      return ['Summary', "This is not an answer. It is the model's summary of what is known and what remains."];
    case 'draft': {
      const ageMs = followed.now() - Date.parse(best.draft!.at);
      const when = endedAt === undefined ? ageText(ageMs) : `${formatDuration(ageMs)} before the end`;
      return ['Draft', `This is a draft, written ${when}, from the work up to step ${best.draft!.step}.`];
    }
    case 'truncated':
      return ['Fragment', "This is only the start of an answer. A limit on the model's output cut it short."];
    case 'partial':
      return ['Fragment', 'This is not a whole answer. It is as far as the run had got when it ended.'];
    case 'work':
      return ['Work so far', 'This is not an answer. It is what the model last said, and what its tools last found.'];
    default:
      if (endedAt === undefined) return ['Answer so far', 'There is no answer or draft yet.'];
      return best === null ? ['No answer', 'The run ended before it had written or found anything.'] : ['Answer', ''];
  }
}

/**
 * The buttons to copy and download the text. The server makes the HTML file from its latest text, so that button is
 * disabled while an older one is shown.
 */
function CopyAndDownload({ best, isCurrent }: { best: BestText; isCurrent: boolean }): VNode {
  const { id } = useRun().followed.tree.root;
  const [outcome, setOutcome] = useState({ of: best, text: '' });
  const tell = (text: string): void => setOutcome({ of: best, text });
  const isJson = best.format === 'json';

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(best.text);
      tell('Copied.');
    } catch {
      tell('The browser does not let this page copy. Download the text, or select it.');
    }
  }

  return (
    <p class="row">
      <small class="faint" role="status">
        {outcome.of === best && outcome.text}
      </small>
      <Button onPress={() => void copy()}>Copy</Button>
      <Button onPress={() => saveFile(new Blob([best.text]), `${id}.${isJson ? 'json' : 'md'}`)}>
        Download {isJson ? 'JSON' : 'Markdown'}
      </Button>
      <Button
        isDisabled={!isCurrent}
        onPress={() => void download(runPath(id, '/text.html'), `${id}.html`).catch((error) => tell(messageOf(error)))}
      >
        Download HTML
      </Button>
    </p>
  );
}

function FileList(): VNode {
  const { tree, endedAt } = useRun().followed;
  const { id } = tree.root;
  const { value, error } = useLoaded<string[]>(runPath(id, '/artifacts'), {
    everyMs: endedAt === undefined ? 10_000 : undefined,
  });
  const [problem, setProblem] = useState('');
  const save = (name: string): Promise<void> =>
    download(runPath(id, `/artifacts/${encodeURIComponent(name)}`), name).catch((refusal) =>
      setProblem(messageOf(refusal)),
    );
  if (value === undefined) return <Pending error={error} />;
  return (
    <>
      {value.length === 0 && <p class="faint">The run has saved no files.</p>}
      <ul class="files">
        {value.map((name) => (
          <li key={name}>
            <Button class="link" onPress={() => void save(name)}>
              {name}
            </Button>
          </li>
        ))}
      </ul>
      <p class="refusal" role="status">
        {problem}
      </p>
    </>
  );
}
