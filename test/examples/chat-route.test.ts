import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { metadataOf, openChat, outline, untilShown, VERSIONS } from '../chat/sdk-chat.ts';
import { callTo, gate } from '../runs/scripted-run.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { startExample } from './run-example.ts';

test('the chat route carries a scripted answer on after a reload, and saves it, for the clients of ai 6 and 7', async () => {
  const ends = VERSIONS.map(gate);
  await using provider = await startScriptedProvider([
    ...ends.flatMap(({ opened }) => [
      callTo('localTime', { timeZone: 'Asia/Tokyo' }),
      { text: 'It is late there.', holdEnd: opened },
    ]),
    { text: 'A long', end: 'hang' },
    { text: 'Short.' },
  ]);
  const server = await startExample('chat-route', { provider, address: inject('temporalAddress'), env: { PORT: '0' } });
  onTestFinished(() => void server.kill('SIGKILL'));
  const [api] = await once(createInterface(server.stdout), 'line');
  const whole = [['Can I call Tokyo?'], ['|', 'tool-localTime output-available', '|', 'It is late there.']];

  for (const [index, version] of VERSIONS.entries()) {
    const id = `chat-${version}`;
    const saved = async () => (await (await fetch(`${api}/${id}`)).json()) as any[];
    const page = openChat(version, api, { id });
    const sending = page.sendMessage({ text: 'Can I call Tokyo?' });
    await untilShown(page, 'It is late there.');
    await Promise.all([page.stop(), sending]);

    const reloaded = openChat(version, api, { id, messages: await saved() });
    const resuming = reloaded.resumeStream();
    await untilShown(reloaded, 'It is late there.').finally(ends[index]!.open);
    await resuming;
    expect(reloaded.messages.map(outline)).toEqual(whole);
    expect(metadataOf(reloaded.lastMessage)).toMatchObject({ status: 'completed' });
    await vi.waitUntil(async () => (await saved()).length === 2, 60_000);
    expect((await saved()).map(outline)).toEqual(whole);
  }
  expect(provider.requests).toHaveLength(4);

  const page = openChat(6, api, { id: 'stopped' });
  const sending = page.sendMessage({ text: 'One.' });
  await untilShown(page, 'A long');
  await Promise.all([page.stop(), sending]);
  await page.sendMessage({ text: 'Two.' });
  await provider.requests[4]!.closed;
  const saved = (await (await fetch(`${api}/stopped`)).json()) as any[];
  expect(saved.map(outline)).toEqual([['One.'], ['|', 'A long'], ['Two.'], ['|', 'Short.']]);
});
