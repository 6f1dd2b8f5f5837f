import { outputText } from '../../agent/message-text.ts';
import type { AssistantContent } from '../../store/record-entries.ts';
import { DISCARDED, type UIChunk } from './ui-message.ts';

/** A text part or a reasoning part that the client has been sent the start of, and not yet the end. */
interface Block {
  kind: 'text' | 'reasoning';
  id: string;
  text: string;
  providerMetadata?: object;
}

interface Settings {
  /** Whether the client knows `reset-step`. */
  canReset: boolean;
  dynamicTools: readonly string[];
}

/**
 * The step that a client is being shown. Text goes out before anyone knows whether its attempt will succeed, so the
 * parts stay open until the step is closed, and until then it can be taken back.
 */
export class ShownStep {
  readonly #emit: (chunk: UIChunk) => void;
  readonly #settings: Settings;
  #blocks: Block[] = [];
  #isStarted = false;
  #blocksMade = 0;

  constructor(emit: (chunk: UIChunk) => void, settings: Settings) {
    this.#emit = emit;
    this.#settings = settings;
  }

  get text(): string {
    return this.#blocksOf('text').reduce((all, { text }) => all + text, '');
  }

  /**
   * Shows more of a reply that is being written. A read of the store can return less text than an earlier read, and is
   * then ignored.
   */
  showSoFar(reasoning: string[], text: string): void {
    for (const [index, thought] of reasoning.entries()) {
      const block = this.#blocksOf('reasoning')[index] ?? this.#startBlock('reasoning');
      this.#addTo(block, thought.slice(block.text.length));
    }
    if (text.length > this.text.length) this.showText(text);
  }

  /** Makes `text` the step's text, in place of what was shown if that is not its start. */
  showText(text: string): void {
    if (restOf(this.text, text) === undefined) this.discard();
    const rest = restOf(this.text, text)!;
    if (rest !== '') this.#addTo(this.#blocksOf('text').at(-1) ?? this.#startBlock('text'), rest);
  }

  /** Shows what is still missing of a whole reply. `text` is its text as it streamed, or as it joins earlier pieces. */
  showReply(content: AssistantContent, text: string): void {
    const thoughts = content.filter((part) => part.type === 'reasoning');
    const isStart = ({ text: shown }: Block, index: number): boolean =>
      thoughts[index]?.text.startsWith(shown) ?? false;
    if (restOf(this.text, text) === undefined || !this.#blocksOf('reasoning').every(isStart)) this.discard();

    // The next turn sends these parts back to the provider, which refuses a signature or an item id that is on the
    // wrong part. So if the stream could not show the reply's own parts in their own order, their metadata is left out.
    const hasShownText = this.text !== '';
    const texts = content.filter((part) => part.type === 'text');
    const isTextAsWritten = !hasShownText || (texts.length === 1 && texts[0]!.text === text);
    const isAsWritten = isTextAsWritten && this.#blocks.every(({ kind }, index) => content[index]?.type === kind);

    const shownThoughts = this.#blocksOf('reasoning');
    if (hasShownText) this.showText(text);
    for (const part of content) {
      const providerMetadata = isAsWritten ? part.providerOptions : undefined;
      if (part.type === 'text' && hasShownText) {
        this.#blocksOf('text')[0]!.providerMetadata = providerMetadata;
      } else if (part.type === 'text' || part.type === 'reasoning') {
        const block = (part.type === 'reasoning' && shownThoughts.shift()) || this.#startBlock(part.type);
        this.#addTo(block, part.text.slice(block.text.length));
        block.providerMetadata = providerMetadata;
      } else {
        this.#showOther(part, providerMetadata);
      }
    }
  }

  /** Like `showReply`, for a reply that continues one which was cut short. `content` holds no text and no reasoning. */
  showRest(content: AssistantContent, text: string): void {
    this.showText(text);
    for (const block of this.#blocks) block.providerMetadata = undefined;
    for (const part of content) this.#showOther(part, undefined);
  }

  /** Ends the step's text and reasoning parts. After this they can no longer be discarded. */
  endParts(): void {
    for (const { kind, id, providerMetadata } of this.#blocks.splice(0)) {
      this.#emit({ type: `${kind}-end`, id, providerMetadata });
    }
  }

  close(): void {
    this.endParts();
    if (this.#isStarted) this.#emit({ type: 'finish-step' });
    this.#isStarted = false;
  }

  /**
   * Takes back the text of an attempt that failed. `ai` 6 has no way to remove a part from the page, so there the parts
   * are marked as discarded, and their replacement goes into a new step.
   */
  discard(): void {
    if (this.#blocks.length === 0) return;
    if (this.#settings.canReset) {
      this.#blocks = [];
      return this.#emit({ type: 'reset-step' });
    }
    for (const block of this.#blocks) block.providerMetadata = DISCARDED;
    this.close();
  }

  start(): void {
    if (!this.#isStarted) this.#emit({ type: 'start-step' });
    this.#isStarted = true;
  }

  #showOther(part: AssistantContent[number], providerMetadata: object | undefined): void {
    this.start();
    if (part.type === 'tool-call') {
      const { toolCallId, toolName, input, providerExecuted } = part;
      const dynamic = this.#settings.dynamicTools.includes(toolName) || undefined;
      const call = { toolCallId, toolName, input, providerExecuted, dynamic, providerMetadata };
      this.#emit({ type: 'tool-input-available', ...call });
    } else if (part.type === 'tool-result') {
      const { toolCallId, output } = part;
      const result = { toolCallId, providerExecuted: true, providerMetadata };
      if (output.type.startsWith('error'))
        this.#emit({ type: 'tool-output-error', ...result, errorText: outputText(output) });
      else this.#emit({ type: 'tool-output-available', ...result, output: 'value' in output ? output.value : null });
    } else if (part.type === 'file') {
      const { mediaType } = part;
      const data = String(part.data);
      const url = data.includes('://') ? data : `data:${mediaType};base64,${data}`;
      this.#emit({ type: 'file', mediaType, url, providerMetadata });
    }
  }

  #blocksOf(kind: Block['kind']): Block[] {
    return this.#blocks.filter((block) => block.kind === kind);
  }

  #startBlock(kind: Block['kind']): Block {
    const block = { kind, id: `${kind}-${++this.#blocksMade}`, text: '' };
    this.start();
    this.#blocks.push(block);
    this.#emit({ type: `${kind}-start`, id: block.id });
    return block;
  }

  #addTo(block: Block, delta: string): void {
    if (delta === '') return;
    block.text += delta;
    this.#emit({ type: `${block.kind}-delta`, id: block.id, delta });
  }
}

/**
 * What `text` adds to `shown`, or `undefined` if it begins otherwise. White space at the ends is no reason to start
 * again.
 */
function restOf(shown: string, text: string): string | undefined {
  if (text.startsWith(shown)) return text.slice(shown.length);
  const [words, whole] = [shown.trim(), text.trimStart()];
  if (!whole.startsWith(words)) return undefined;
  const rest = whole.slice(words.length);
  return shown === shown.trimEnd() ? rest : rest.trimStart();
}
