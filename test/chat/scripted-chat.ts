import { onTestFinished } from 'vitest';
import type { UIStreamOptions } from '../../src/client/chat/ui-stream.ts';
import type { Agent, RunHandle, RunOptions } from '../../src/index.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider, type Format, type Script, type ScriptedRequest } from '../support/scripted-provider.ts';
import { openChat, serveRoute, type Version } from './sdk-chat.ts';

interface Settings extends Partial<Agent> {
  format?: Format;
  options?: RunOptions;
  stream?: UIStreamOptions;
  init?: Parameters<typeof openChat>[2];
  /** Stands between what the page posts and what the run is given. */
  convert?(this: void, messages: any[]): Promise<object[]>;
}

/** A chat route on the dev server with a scripted model, and the AI SDK's client of that version in front of it. */
export async function startScriptedChat(version: Version, script: Script, settings: Settings = {}) {
  const { format, options, stream, init, convert = async (messages) => messages, ...own } = settings;
  const [provider, harness] = await Promise.all([startScriptedProvider(script), startHarness()]);
  onTestFinished(() => provider.close());
  const agent = { name: 'scripted', model: provider.model(format), ...own };
  const stopWorker = await harness.startWorker([agent]);
  const started: RunHandle[] = [];

  const api = await serveRoute(async (request) => {
    const streaming = { sdkVersion: version, ...stream };
    if (request.method === 'GET') return harness.runs.get(started.at(-1)!.id).toUIMessageStreamResponse(streaming);
    const { messages } = (await request.json()) as { messages: any[] };
    started.push(await harness.runs.start<any>(agent, { messages: await convert(messages), ...options }));
    return started.at(-1)!.toUIMessageStreamResponse(streaming);
  });
  return { ...harness, provider, agent, stopWorker, started, api, chat: openChat(version, api, init) };
}

/** The messages of a request, as they were on the wire. The marks for Anthropic's cache move, and are left out. */
export function conversationIn({ rawBody }: ScriptedRequest): object[] {
  const body = JSON.parse(rawBody, (key, value) => (key === 'cache_control' ? undefined : value));
  return [body.system ?? body.systemInstruction, ...(body.messages ?? body.input ?? body.contents)];
}
