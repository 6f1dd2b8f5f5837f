import type { ComponentChildren, RefObject, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Loaded } from './api.ts';
import type { Standing } from './wording.ts';

/** Longer than a double click, and than the time between seeing a button and pressing it. */
export const ACCIDENTAL_CLICK_MS = 700;

export function Pill({ text, tone }: Standing): VNode {
  return <span class={`pill ${tone}`}>{text}</span>;
}

/** Says that what is shown is not live. It floats, so that nothing moves when it comes or goes. */
export function Notice({ children }: { children?: ComponentChildren }): VNode {
  return <div role="alert">{children && <p class="notice">{children}</p>}</div>;
}

/** Stands in for a value that has not come. */
export function Pending({ error }: Loaded<unknown>): VNode {
  if (error === undefined) return <p class="faint">Loading…</p>;
  return (
    <p class="refusal">
      {error.message} {!error.isFinal && 'Trying again.'}
    </p>
  );
}

interface ButtonProps {
  children: ComponentChildren;
  class?: string;
  label?: string;
  isDisabled?: boolean;
  /** Without it, the button submits its form. */
  onPress?(this: void): void;
}

/**
 * A button that uses `aria-disabled`, since the `disabled` attribute would send the focus back to the top of the page.
 * The second half of a double click does nothing, since it may have been aimed at a dialog that the first half closed.
 */
export function Button({ children, label, isDisabled, onPress, ...rest }: ButtonProps): VNode {
  return (
    <button
      type={onPress ? 'button' : 'submit'}
      class={rest.class}
      aria-label={label}
      aria-disabled={isDisabled}
      onClick={(event) => (isDisabled || event.detail > 1 ? event.preventDefault() : onPress?.())}
    >
      {children}
    </button>
  );
}

/**
 * A button for what cannot be undone. It is disabled for a moment after it appears, moves or is uncovered, so that a
 * click that was meant for whatever stood there before does not land on it.
 */
export function SteadyButton({ onPress, isDisabled, ...rest }: ButtonProps): VNode {
  const holder = useRef<HTMLSpanElement>(null);
  const place = useRef({ top: NaN, left: NaN });
  /** Set until it has stood still for long enough. */
  const timer = useRef<number | undefined>(undefined);
  const [isSteady, setSteady] = useState(false);

  function disableBriefly(): void {
    clearTimeout(timer.current);
    setSteady(false);
    timer.current = setTimeout(() => {
      timer.current = undefined;
      setSteady(true);
    }, ACCIDENTAL_CLICK_MS);
  }

  function measure(): void {
    const box = holder.current!.getBoundingClientRect();
    const isInDialog = holder.current!.closest('dialog') !== null;
    const [top, left] = isInDialog ? [box.top, box.left] : [box.top + scrollY, box.left + scrollX];
    if (Math.abs(top - place.current.top) < 2 && Math.abs(left - place.current.left) < 2) return;
    place.current = { top, left };
    disableBriefly();
  }

  useLayoutEffect(() => {
    if (isDisabled) return undefined;
    const observer = new ResizeObserver(measure);
    observer.observe(document.body);
    // A dialog or a citation's passage is about to open or close.
    document.addEventListener('beforetoggle', disableBriefly, true);
    return () => {
      observer.disconnect();
      document.removeEventListener('beforetoggle', disableBriefly, true);
    };
  }, [isDisabled]);

  function press(): void {
    measure();
    if (timer.current === undefined) onPress!();
  }

  return (
    <span ref={holder} class="steady">
      <Button {...rest} isDisabled={isDisabled || !isSteady} onPress={press} />
    </span>
  );
}

/** Its content is made when it is first opened, and only the user closes it. */
export function Fold(props: {
  summary: ComponentChildren;
  children: () => ComponentChildren;
  startsOpen?: boolean;
  onToggle?(this: void, isOpen: boolean): void;
  class?: string;
}): VNode {
  const [startsOpen] = useState(props.startsOpen);
  const [wasOpened, setOpened] = useState(startsOpen);
  return (
    <details
      class={props.class}
      open={startsOpen}
      onToggle={({ currentTarget }) => {
        setOpened(true);
        props.onToggle?.(currentTarget.open);
      }}
    >
      <summary>{props.summary}</summary>
      {wasOpened && <div class="folded">{props.children()}</div>}
    </details>
  );
}

/** A modal. The browser keeps the focus inside it, closes it on Escape, and then gives the focus back. */
export function Dialog(props: {
  title: string;
  class: string;
  onClose(this: void): void;
  children: (close: () => void) => ComponentChildren;
}): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current!.showModal(), []);
  return (
    <dialog ref={dialog} class={props.class} aria-label={props.title} onClose={props.onClose}>
      {props.children(() => dialog.current!.close())}
    </dialog>
  );
}

export function hasSelection(element: HTMLElement): boolean {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(element, true);
}

/**
 * Returns `value`, except that while `isInUse` holds it goes on returning the earlier value. New text would otherwise
 * take away what the user has selected, focused or opened in the old.
 */
export function useHeld<Value>(
  value: Value,
  holder: RefObject<HTMLElement | null>,
  isInUse: (element: HTMLElement, shown: Value) => boolean,
): Value {
  const shown = useRef(value);
  const [, setLooks] = useState(0);
  if (shown.current !== value && !(holder.current && isInUse(holder.current, shown.current))) shown.current = value;

  const isHeld = shown.current !== value;
  useEffect(() => {
    if (!isHeld) return undefined;
    const timer = setInterval(() => setLooks((looks) => looks + 1), 250);
    return () => clearInterval(timer);
  }, [isHeld]);
  return shown.current;
}

export function useTitle(title: string): void {
  useEffect(() => void (document.title = `${title} · Timebox`), [title]);
}
