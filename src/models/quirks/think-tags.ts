import type { SharedV3ProviderOptions } from '@ai-sdk/provider';
import type { AssistantContent, StreamPart } from './specification-versions.ts';

/** What models put around their reasoning, in lower case. A server with no parser for it passes it on as text. */
const TAGS: [opening: string, closing: string][] = [
  ['<think>', '</think>'], // DeepSeek, Qwen, GLM, MiniMax
  ['<thinking>', '</thinking>'], // Claude, Nova
  ['<thought>', '</thought>'], // Gemini through Chat Completions, EXAONE
  ['<reasoning>', '</reasoning>'], // gpt-oss on Bedrock
  ['<seed:think>', '</seed:think>'], // Seed
  ['[think]', '[/think]'], // Magistral
  ['◁think▷', '◁/think▷'], // Kimi
  ['<|channel>thought', '<channel|>'], // Gemma 4
  ['<|begin_of_thought|>', '<|end_of_thought|>'], // OpenThinker
];
const LONGEST_OPENING = Math.max(...TAGS.map(([opening]) => opening.length));

const BLOCK_ID = 'think-tag';
const FROM_TAGS = { timebox: { fromTags: true } };

/** Whether reasoning came as tagged text. The provider never sent it as reasoning, and may refuse it as that. */
export function isFromTags({ providerOptions }: { providerOptions?: SharedV3ProviderOptions }): boolean {
  return providerOptions?.timebox?.fromTags === true;
}

/**
 * Turns tagged reasoning at the start of a reply into reasoning parts, as it streams. Text is held back only while it
 * could still be the start of a tag. Once the answer has begun, everything passes unchanged.
 */
export class ThinkTagSplitter {
  #hasAnswerBegun = false;
  #hasThought = false;
  /** The tag that will end the reasoning, while some is open. */
  #closing?: string;
  /** Held back so that the reasoning comes before the text in the reply. */
  #textStart?: StreamPart;
  #textId = '';
  #heldSpace = '';
  #held = '';

  /** Returns the parts that take the place of `part`. */
  split(part: StreamPart): StreamPart[] {
    if (this.#hasAnswerBegun) return [part];
    switch (part.type) {
      case 'text-start': {
        const released = this.#release();
        if (this.#hasAnswerBegun) return [...released, part];
        this.#textStart = part;
        return released;
      }
      case 'text-delta':
        this.#textId = part.id;
        this.#held += part.delta;
        return this.#read(part);
      case 'text-end':
      case 'tool-input-start':
      case 'tool-call':
      case 'finish':
        return [...this.#release(), part];
      default:
        return [part];
    }
  }

  #read(delta: Extract<StreamPart, { type: 'text-delta' }>): StreamPart[] {
    const parts: StreamPart[] = [];
    for (;;) {
      if (this.#closing !== undefined) parts.push(...this.#readReasoning(this.#closing));
      if (this.#closing !== undefined) return parts;

      const text = this.#held.trimStart();
      if (!this.#hasThought) this.#heldSpace += this.#held.slice(0, this.#held.length - text.length);
      this.#held = text;
      const start = text.slice(0, LONGEST_OPENING).toLowerCase();
      const tag = TAGS.find(([opening]) => start.startsWith(opening));
      if (!tag) {
        const mayBeTag = TAGS.some(([opening]) => opening.startsWith(start));
        return mayBeTag ? parts : [...parts, ...this.#release(delta)];
      }
      this.#held = text.slice(tag[0].length);
      this.#heldSpace = '';
      this.#hasThought = true;
      this.#closing = tag[1];
      parts.push({ type: 'reasoning-start', id: BLOCK_ID, providerMetadata: FROM_TAGS });
    }
  }

  #readReasoning(closing: string): StreamPart[] {
    const closingAt = this.#held.search(new RegExp(closing.replaceAll(/[[\]|]/g, '\\$&'), 'i'));
    // The end of this delta may be the start of the closing tag.
    const length = closingAt === -1 ? Math.max(0, this.#held.length - closing.length) : closingAt;
    const reasoning: StreamPart = { type: 'reasoning-delta', id: BLOCK_ID, delta: this.#held.slice(0, length) };
    this.#held = this.#held.slice(closingAt === -1 ? length : length + closing.length);
    if (closingAt === -1) return [reasoning];
    this.#closing = undefined;
    return [reasoning, { type: 'reasoning-end', id: BLOCK_ID }];
  }

  /** Gives up what is held back, since no tag can complete it now. */
  #release(latestDelta?: object): StreamPart[] {
    const delta = this.#heldSpace + this.#held;
    const parts = this.#textStart ? [this.#textStart] : [];
    this.#hasAnswerBegun = this.#closing === undefined && this.#held !== '';
    this.#textStart = undefined;
    this.#heldSpace = this.#held = '';
    if (delta === '') return parts;
    if (this.#closing !== undefined) return [...parts, { type: 'reasoning-delta', id: BLOCK_ID, delta }];
    return [...parts, { ...latestDelta, type: 'text-delta', id: this.#textId, delta }];
  }
}

/**
 * Some chat templates write `<think>` themselves, so the reply has only the closing tag. That shows only after the
 * reasoning has streamed as text, so it is split off from the whole reply. An answer may also mention the tag, so it
 * must come straight after a sentence or on a line of its own, outside code, and not as what a colon introduces.
 */
export function splitUnopenedThought(content: AssistantContent): AssistantContent {
  const [first, ...rest] = content;
  if (first?.type !== 'text') return content;
  const [thought = '', answer, ...more] = first.text.split('</think>', 3);
  if (answer === undefined || more.length > 0 || thought.includes('<think>')) return content;

  const isSetApart = /^$|[\n.!?。]$/.test(thought.slice(-1)) && !/^ [a-z]/.test(answer);
  const isQuoted = thought.split('`').length % 2 === 0 || thought.trimEnd().endsWith(':');
  if (!isSetApart || isQuoted) return content;
  const text = answer.trimStart();
  const reasoning = { type: 'reasoning' as const, text: thought, providerOptions: FROM_TAGS };
  return [reasoning, ...(text === '' ? [] : [{ ...first, text }]), ...rest];
}
