import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import * as six from 'ai';
import * as seven from 'ai-7';
import { onTestFinished, vi } from 'vitest';

export const SDKS = { 6: six, 7: seven as unknown as typeof six };
export const VERSIONS = [6, 7] as const;
export type Version = (typeof VERSIONS)[number];

/** The AI SDK's own chat client, which is all of `useChat` but React's state. */
export function openChat(version: Version, api: string, init: six.ChatInit<six.UIMessage> = {}) {
  const { AbstractChat, DefaultChatTransport } = SDKS[version];
  const state = {
    status: 'ready' as six.ChatStatus,
    error: undefined,
    messages: init.messages ?? [],
    pushMessage: (message: six.UIMessage) => void (state.messages = [...state.messages, structuredClone(message)]),
    popMessage: () => void (state.messages = state.messages.slice(0, -1)),
    replaceMessage: (index: number, message: six.UIMessage) =>
      void (state.messages = state.messages.with(index, structuredClone(message))),
    snapshot: structuredClone,
  };
  class Chat extends AbstractChat<six.UIMessage> {}
  const chat = new Chat({ id: 'chat', transport: new DefaultChatTransport({ api }), ...init, state });
  onTestFinished(() => chat.stop());
  return chat;
}

export type Chat = ReturnType<typeof openChat>;

/** Serves a route on loopback until the test ends, and returns its address. */
export async function serveRoute(route: (request: Request) => Response | Promise<Response>) {
  const listener = getRequestListener(route, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/api/chat`;
}

/** A message in short: each part's text, or its type and state. */
export function outline(message: { parts: any[] } | undefined) {
  return (message?.parts ?? []).map((part) => {
    if (part.type === 'step-start') return '|';
    const mark = part.providerMetadata?.timebox?.discarded ? 'discarded ' : '';
    if (part.type === 'text') return mark + part.text;
    if (part.type === 'reasoning') return `${mark}(${part.text})`;
    return `${part.toolName ?? part.type} ${part.state}`;
  });
}

export function untilShown(chat: Chat, text: string) {
  return vi.waitUntil(() => outline(chat.lastMessage).includes(text), { timeout: 60_000, interval: 10 });
}

export function metadataOf(message: { metadata?: unknown } | undefined) {
  return (message?.metadata as any)?.timebox;
}

export const asks = (text: string, id = 'u1') => ({
  id,
  role: 'user' as const,
  parts: [{ type: 'text' as const, text }],
});

export async function chunksOf(stream: ReadableStream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}
