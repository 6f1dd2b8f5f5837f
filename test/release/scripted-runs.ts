import type { ScriptedRequest, Turn } from '../support/scripted-provider.ts';

const call = (name: string, what: string): Turn => ({ toolCalls: [{ name, input: { what } }] });
const says = (text: string): Turn => ({ text });

/** The scripted model's turns for each agent of `programs/agents.ts`, and of the built-in agent. */
const TURNS: Record<string, Turn[]> = {
  loop: [call('note', 'loop-1'), call('note', 'loop-2'), says('Looped.')],
  children: [{ toolCalls: ['quick', 'slow'].map((prompt) => ({ name: 'ask', input: { prompt } })) }, says('Asked.')],
  quick: [call('note', 'quick'), says('Quickly.')],
  slow: [call('note', 'slow'), call('resend', 'parcel'), says('Slowly.')],
  first: [call('note', 'first'), says('One.')],
  second: [call('send', 'letter'), says('Two.')],
  third: [call('note', 'third'), says('Three.')],
  approval: [call('note', 'bill'), call('pay', 'Bob'), says('Paid.')],

  plan: [says('1. When does the ferry leave?')],
  lead: [{ toolCalls: [{ name: 'investigate', input: { prompt: 'When does the ferry leave?' } }] }, says('At noon.')],
  investigate: [
    { toolCalls: [{ name: 'search_documents', input: { query: 'ferry' } }] },
    { toolCalls: [{ name: 'save_finding', input: { finding: 'It leaves at noon.' } }] },
    says('Noon.'),
  ],
  write: [says('The ferry leaves at noon.')],
};

/** Which turn a request asks for, as in `loop 2`. It depends on the request alone, so a repeated one shows. */
export function turnOf({ messages }: ScriptedRequest): string {
  const textOf = (role: string) => messages.find((message) => message.role === role)!.text;
  const instructions = textOf('system');
  const agent = instructions === 'helper' ? textOf('user') : (/You (\w+)/.exec(instructions)?.[1] ?? instructions);
  return `${agent} ${messages.filter(({ role }) => role === 'assistant').length + 1}`;
}

/** The first request for each of the `unanswered` turns gets no reply. */
export function scriptWithout(...unanswered: string[]) {
  const left = new Set(unanswered);
  return (request: ScriptedRequest): Turn => {
    const turn = turnOf(request);
    const [agent, step] = turn.split(' ');
    return left.delete(turn) ? { silent: true } : TURNS[agent!]![Number(step) - 1]!;
  };
}

export function turnsOf(...agents: string[]): string[] {
  return agents.flatMap((agent) => TURNS[agent]!.map((_, index) => `${agent} ${index + 1}`));
}
