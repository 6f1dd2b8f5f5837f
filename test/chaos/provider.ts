// The campaign's scripted model: what it replies, what goes wrong with it, and the log that the judge goes by.
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { continuationPrompt } from '../../src/core/continuation.ts';
import { DRAFT_PROMPT, RESUME_MESSAGE } from '../../src/core/messages.ts';
import { startRelay } from '../support/relay.ts';
import { startScriptedProvider, type Message, type ScriptedRequest, type Turn } from '../support/scripted-provider.ts';
import { callsOf, chance, pick, setPieceOf, type Label } from './plan.ts';

/** The ways in which a text stops half way. */
const FRAGMENTS = {
  'cut by the output limit': { finishReason: 'length' },
  'dropped stream': { end: 'drop' },
  'no finish reason': { end: 'early' },
  'error in the stream': { end: 'error' },
  'stalled stream': { end: 'hang' },
} satisfies Record<string, Turn>;
type Fragment = keyof typeof FRAGMENTS;
export const FRAGMENT_KINDS = Object.keys(FRAGMENTS) as [Fragment, ...Fragment[]];

export const RETRY_AFTER_MS = 1000;
const TOO_MANY: Turn = { status: 429, headers: { 'retry-after': String(RETRY_AFTER_MS / 1000) } };
const ERRORS: Turn[] = [{ status: 500 }, TOO_MANY, { silent: true }];

export type Outage = 503 | 529 | 429 | 'refused';

/** A request, and what the model did with it. */
export interface Exchange {
  label: Label;
  /** Which of its run's replies the request is for, from 1. Drafts and the pieces of an answer count too. */
  turn: number;
  receivedAt: number;
  /** The run's own part of the conversation. */
  messages: Message[];
  isDraft?: boolean;
  /** Set if the reply was an HTTP error. */
  status?: number;
  isInOutage?: boolean;
  /** The text of this reply. No other reply in the run has the same. */
  text?: string;
  /** Set if the text was to be an answer or a draft, and stopped half way. */
  fragment?: Fragment;
  /** Set if the reply finished an answer or a draft: all of that, with any pieces from earlier replies. */
  whole?: string;
}

/** Leaves out the instructions, and the conversation that a resumed run inherited. */
export function ownMessages(messages: Message[]) {
  return messages.slice(messages.findLastIndex(({ role, text }) => role === 'system' || text === RESUME_MESSAGE) + 1);
}

export async function startProvider() {
  const exchanges: Exchange[] = [];
  let outage: Outage | undefined;

  const scripted = await startScriptedProvider((request) => {
    // An agent's instructions are its run's id.
    const label = request.messages[0]!.text;
    const messages = ownMessages(request.messages);
    const turn = messages.filter(({ role }) => role === 'assistant').length + 1;
    const exchange: Exchange = { label, turn, messages, receivedAt: request.receivedAt };
    const earlier = exchanges.filter((each) => each.label === label);
    exchanges.push(exchange);

    exchange.isInOutage = typeof outage === 'number';
    const reply = typeof outage !== 'number' ? replyTo(request, exchange, earlier) : errorOfOutage(outage);
    exchange.status = reply.status;
    return reply;
  });

  // Workers connect through a relay, since its port can be closed and opened again.
  let listener!: Server;
  const relay = await startRelay(Number(new URL(scripted.url).port), (relayed) => (listener = createServer(relayed)));

  /** Begins an outage. With no argument, ends it. */
  async function setOutage(next?: Outage) {
    if (outage === 'refused') await once(listener.listen(relay.port, '127.0.0.1'), 'listening');
    if (next === 'refused') {
      listener.close();
      // This drops the connections that are open.
      relay.set('pass');
    }
    outage = next;
  }

  return {
    url: `http://127.0.0.1:${relay.port}/v1`,
    exchanges,
    problems: scripted.problems,
    setOutage,
    close: () => (relay.close(), scripted.close()),
  };
}

export type Provider = Awaited<ReturnType<typeof startProvider>>;

const errorOfOutage = (status: number): Turn => (status === 429 ? TOO_MANY : { status });

/** Chooses the reply, and notes it in `exchange`. Every attempt at a step asks for the same calls. */
function replyTo({ toolChoice }: ScriptedRequest, exchange: Exchange, earlier: Exchange[]): Turn {
  const { label, turn, messages } = exchange;
  const attempt = earlier.filter((each) => each.turn === turn).length + 1;
  const asked = messages.at(-1)?.text ?? '';
  const step = messages.filter(({ toolCalls }) => toolCalls).length + 1;
  const toolCalls = toolChoice === 'none' ? [] : callsOf(label, step);
  const isAnswer = toolCalls.length === 0;
  exchange.isDraft = asked.includes(DRAFT_PROMPT);

  const mishap = setPieceOf(label) ? setMishap(exchange, earlier) : drawMishap([label, turn, attempt], isAnswer);
  if (typeof mishap === 'object') return mishap;

  // A model that is asked for the rest of a text first repeats its last words, with which the request ends.
  const seam = asked.split(continuationPrompt(''))[1];
  const fresh = `[turn ${turn}, attempt ${attempt}] This is the first half of a reply, and${mishap ? '' : ' this the second.'}`;
  exchange.text = seam === undefined ? fresh : `${seam} ${fresh}`;
  if (isAnswer && mishap) exchange.fragment = mishap;
  if (isAnswer && !mishap) exchange.whole = [...(seam === undefined ? [] : piecesIn(messages)), fresh].join(' ');
  const ending = mishap ? FRAGMENTS[mishap] : { delayMs: pick([0, 50, 300, 1200], label, turn, attempt, 'delay') };
  return { text: exchange.text, toolCalls, ...ending };
}

/** The pieces of the answer that a conversation ends in, each without the words that it repeated. */
function piecesIn(messages: Message[]) {
  const replies = messages.filter(({ role }) => role === 'assistant').map(({ text }) => text);
  const pieces = replies.slice(replies.findLastIndex((text) => text.endsWith('.')) + 1);
  return pieces.map((text) => text.slice(text.lastIndexOf('[turn')));
}

/** One request in six goes wrong, and one in three of those for an answer or a draft. */
function drawMishap(key: unknown[], isAnswer: boolean): Turn | Fragment | undefined {
  if (chance(...key, 'mishap') >= (isAnswer ? 1 / 3 : 1 / 6)) return undefined;
  const [cut, ...broken] = FRAGMENT_KINDS;
  return pick([...ERRORS, ...broken, ...(isAnswer ? [cut, cut, cut] : [])], ...key, 'kind');
}

function setMishap({ label, isDraft, messages }: Exchange, earlier: Exchange[]): Turn | Fragment | undefined {
  const served = earlier.filter(({ isInOutage }) => !isInOutage).length;
  switch (setPieceOf(label)) {
    case 'fragments':
      return FRAGMENT_KINDS[served];
    case 'draft':
      return !isDraft && messages.some(({ role }) => role === 'tool') ? { status: 400 } : undefined;
    case 'overload':
      return served === 0 ? { status: 503 } : undefined;
    case 'silence':
      return { silent: true };
    default:
      return undefined;
  }
}
