import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import { joinContinuation } from '../../core/continuation.ts';
import { useModelCall } from './call-details.tsx';
import { useRun } from './follow-run.ts';
import { isOpen, type ModelCall } from './run-tree.ts';
import { hasSelection, useHeld } from './widgets.tsx';
import { placedIn, titleOf } from './wording.ts';

/** What a model is writing, or wrote last. The box follows the text's end, unless the user has scrolled up in it. */
export function Writing(): VNode | null {
  const { followed } = useRun();
  const { writer } = followed.tree;
  const box = useRef<HTMLPreElement>(null);
  const isScrolledUp = useRef(false);
  const isWanted = followed.endedAt === undefined;
  const stored = useModelCall(isWanted && writer?.text === '' ? writer : undefined).value?.text;
  const text = writer?.text ? wholeTextOf(writer) : (stored ?? '');
  const latest = useMemo(() => (isWanted && writer ? { writer, text } : undefined), [isWanted, writer, text]);

  const shown = useHeld(latest, box, (element, before) => {
    const isReplaced = before?.writer !== latest?.writer;
    return hasSelection(element) || (isReplaced && isScrolledUp.current) || (!latest && element.matches(':focus'));
  });
  useLayoutEffect(() => {
    if (!isScrolledUp.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [shown]);
  if (shown === undefined) return null;

  const who = placedIn(shown.writer.run, titleOf(shown.writer));
  const doing =
    shown !== latest
      ? 'Paused for reading'
      : isOpen(shown.writer) && followed.isLive
        ? 'Being written'
        : 'Last written';
  return (
    <section id="writing" class="card part" tabIndex={-1}>
      <header class="row">
        <h2>{doing}</h2>
        <small class="faint task">{who}</small>
      </header>
      <pre
        ref={box}
        class="writing"
        dir="auto"
        tabIndex={0}
        onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) =>
          (isScrolledUp.current = scrollHeight - scrollTop - clientHeight > 8)
        }
      >
        {shown.text}
      </pre>
    </section>
  );
}

function wholeTextOf({ text, continues }: ModelCall): string {
  return continues?.text ? joinContinuation(wholeTextOf(continues), text) : text;
}
