import type {
  LanguageModelV3,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolResultOutput,
} from '@ai-sdk/provider';
import { expect, onTestFinished } from 'vitest';
import { systemClock } from '../../src/agent/clock.ts';
import type { Model } from '../../src/agent/model.ts';
import type { ModelFailure } from '../../src/core/model-failure.ts';
import type { Reply, ReplyOutcome } from '../../src/models/reply.ts';
import { streamReply, type ReplyRequest } from '../../src/models/stream-reply.ts';
import { startScriptedProvider, type Script, type ScriptedProvider, type Turn } from '../support/scripted-provider.ts';

export const QUESTION: LanguageModelV3Prompt = [{ role: 'user', content: [{ type: 'text', text: 'Why?' }] }];

export const SEARCH = {
  tools: [{ type: 'function' as const, name: 'search', inputSchema: { type: 'object' as const } }],
  toolChoice: { type: 'auto' as const },
};

export function said(text: string): LanguageModelV3Message {
  return { role: 'user', content: [{ type: 'text', text }] };
}

/** A call to `search` and its result. */
export function searched(
  toolCallId = 'call_1',
  output: LanguageModelV3ToolResultOutput = { type: 'text', value: 'found' },
): LanguageModelV3Prompt {
  const call = { toolCallId, toolName: 'search' };
  return [
    { role: 'assistant', content: [{ type: 'tool-call', ...call, input: { query: 'tides' } }] },
    { role: 'tool', content: [{ type: 'tool-result', ...call, output }] },
  ];
}

export function refused(message: string, status = 400): Turn {
  return { status, error: { type: 'invalid_request_error', message } };
}

/** A response with status 200 whose body is exactly these server-sent events. */
export function rawEvents(...data: unknown[]): Turn {
  const body = data.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
  return { status: 200, headers: { 'content-type': 'text/event-stream' }, body };
}

/** A scripted provider that closes when the test ends. */
export async function serve(script: Script): Promise<ScriptedProvider> {
  const provider = await startScriptedProvider(script);
  onTestFinished(() => provider.close());
  return provider;
}

export function attempt(model: Model, request: Partial<ReplyRequest> = {}): Promise<ReplyOutcome> {
  const abortSignal = new AbortController().signal;
  return streamReply({
    model,
    call: { prompt: QUESTION },
    abortSignal,
    clock: systemClock,
    onContent() {},
    ...request,
  });
}

export async function replyOf(model: Model, request?: Partial<ReplyRequest>): Promise<Reply> {
  const outcome = await attempt(model, request);
  return 'reply' in outcome ? outcome.reply : expect.unreachable(outcome.failure.message);
}

export async function failureOf(model: Model, request?: Partial<ReplyRequest>): Promise<ModelFailure> {
  const outcome = await attempt(model, request);
  return 'failure' in outcome ? outcome.failure : expect.unreachable(JSON.stringify(outcome.reply));
}

/** The prompt that follows a reply, made from its stored form, with a result for each of its calls. */
export function promptAfter(reply: Reply): LanguageModelV3Prompt {
  const results = reply.toolCalls.map(({ id, name }) => ({
    type: 'tool-result' as const,
    toolCallId: id,
    toolName: name,
    output: { type: 'text' as const, value: 'found' },
  }));
  const content = JSON.parse(JSON.stringify(reply.content));
  return [...QUESTION, { role: 'assistant', content }, { role: 'tool', content: results }];
}

export function customModel(
  doStream: (options: Parameters<LanguageModelV3['doStream']>[0]) => Promise<{ stream: unknown }>,
  specificationVersion: Model['specificationVersion'] = 'v3',
): Model {
  return { specificationVersion, provider: 'custom', modelId: 'custom', doStream };
}

/** A model that streams the given parts and then finishes. */
export function modelStreaming(parts: object[], unified = 'stop'): Model {
  const finish = { type: 'finish', finishReason: { unified }, usage: { inputTokens: {}, outputTokens: {} } };
  return customModel(async () => ({ stream: ReadableStream.from([...parts, finish]) }));
}
