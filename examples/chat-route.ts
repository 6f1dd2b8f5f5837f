import { openai } from '@ai-sdk/openai';
import { serve } from '@hono/node-server';
import { tool, type UIMessage } from 'ai';
import { Hono } from 'hono';
import { defineAgent, startTimebox } from 'timebox-agent';
import { z } from 'zod';

const agent = defineAgent({
  name: 'assistant',
  model: openai('gpt-5'),
  instructions: 'Answer in a few sentences.',
  tools: {
    localTime: tool({
      description: 'The time in an IANA time zone.',
      inputSchema: z.object({ timeZone: z.string() }),
      execute: ({ timeZone }) => new Date().toLocaleString('en', { timeZone }),
    }),
  },
});

const timebox = await startTimebox();
/** Stands for your database. `runId` is set while a reply is being written, or waits for an approval. */
const chats = new Map<string, { messages: UIMessage[]; runId?: string }>();
const app = new Hono();

app.post('/api/chat', async (context) => {
  const { id, messages } = await context.req.json<{ id: string; messages: UIMessage[] }>();
  const run = await timebox.start(agent, { messages, budget: '10m' });
  const earlier = chats.get(id)?.runId;
  chats.set(id, { messages, runId: run.id });
  // A reply that the user has stopped, or has asked for again, is still being written. It may have just ended.
  if (earlier && earlier !== run.id)
    timebox
      .get(earlier)
      .cancel()
      .catch(() => {});

  return run.toUIMessageStreamResponse({
    onFinish(reply) {
      const isWaiting = reply.finishReason === 'tool-calls';
      if (chats.get(id)?.runId === run.id)
        chats.set(id, { messages: reply.messages, runId: isWaiting ? run.id : undefined });
    },
  });
});

// A page that is reloaded asks for the saved messages, and `useChat({ resume: true })` then asks for the stream.
app.get('/api/chat/:id', (context) => context.json(chats.get(context.req.param('id'))?.messages ?? []));
app.get('/api/chat/:id/stream', (context) => {
  const runId = chats.get(context.req.param('id'))?.runId;
  return runId ? timebox.get(runId).toUIMessageStreamResponse() : context.body(null, 204);
});

const address = { hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3000) };
serve({ fetch: app.fetch, ...address, overrideGlobalObjects: false }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}/api/chat`),
);
