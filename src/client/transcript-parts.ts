import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { outputText } from '../agent/message-text.ts';
import { thoughtsIn } from '../store/call-text.ts';
import { unlessDamaged } from '../store/folder.ts';
import { readTranscript, stateOf } from '../store/read-run.ts';
import { inputsOf, textOf } from '../store/record-entries.ts';
import type { RunRecord } from '../store/run-record.ts';

/** What a model call wrote. `prompt` is what was added to its request, such as the call for a draft. */
interface ModelCallText {
  prompt?: string;
  reasoning: string;
  text: string;
  toolCalls: { name: string; input: unknown }[];
}

const MOST_RESUMES = 10;

/**
 * A model call that is open, or that failed or was cut, has the text that it got to. One that has not begun has none.
 */
export async function readModelCall(record: RunRecord, call: number): Promise<ModelCallText> {
  const reply = await record.reply(call).read();
  if (reply === undefined) {
    const [text, reasoning] = await Promise.all([record.callText(call), record.streamedText(call, 'reasoning').read()]);
    return { reasoning: thoughtsIn(reasoning).join('\n\n'), text: text ?? '', toolCalls: [] };
  }
  return {
    prompt: reply.prompt,
    reasoning: reply.content.flatMap((part) => (part.type === 'reasoning' ? part.text : [])).join('\n\n'),
    text: reply.compacted ?? textOf(reply),
    toolCalls: inputsOf(reply).map((input, index) => ({ name: reply.toolCalls[index]!.name, input })),
  };
}

/** What a tool itself gave, as the model read it. Returns `undefined` if the call has no such result. */
export async function readToolResult(
  record: RunRecord,
  id: string,
): Promise<{ state: 'succeeded' | 'failed'; text: string; artifact?: string } | undefined> {
  const result = await record.result(id).read();
  return result && { state: result.state, text: outputText(result.output), artifact: result.unread?.artifact };
}

/** What came before a run's first step: its instructions, and the conversation that it was given or that it resumes. */
export async function readOpening(record: RunRecord): Promise<{ role: string; text: string }[]> {
  const started = (await record.batch(0).read())?.slice(0, 1) ?? [];
  return (await readTranscript(record, started)).map((message) => ({ role: message.role, text: plainText(message) }));
}

/**
 * For a run that was resumed with no prompt: the start of the prompt of the nearest run before it that has one, so that
 * a person can tell it from other such runs. Returns `undefined` for any other run, and if that record is gone.
 */
export async function readResumedPrompt(record: RunRecord, hops = 0): Promise<string | undefined> {
  const first = await record.batch(0).read().catch(unlessDamaged);
  const { prompt, resumes } = first ? stateOf(first) : {};
  if (prompt !== undefined) return hops === 0 ? undefined : prompt;
  return resumes === undefined || hops === MOST_RESUMES
    ? undefined
    : readResumedPrompt(record.sibling(resumes), hops + 1);
}

function plainText({ content }: LanguageModelV3Message): string {
  if (typeof content === 'string') return content;
  const texts = content.map((part) => {
    if (part.type === 'tool-call') return `${part.toolName} ${JSON.stringify(part.input)}`;
    if (part.type === 'tool-result') return outputText(part.output);
    return 'text' in part ? part.text : `[${part.type}]`;
  });
  return texts.join('\n\n');
}
