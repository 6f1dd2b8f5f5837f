import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { subAgent, type Agent } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { callTo } from '../runs/scripted-run.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';
import { startOwnTimebox } from './own-timebox.ts';

/** A loopback receiver, which answers with `status`, or not at all while that is `undefined`. */
async function startReceiver() {
  const receiver = { url: '', status: undefined as number | undefined, posts: [] as { key: unknown; body: string }[] };
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      receiver.posts.push({ key: request.headers['idempotency-key'], body });
      if (receiver.status) response.writeHead(receiver.status).end();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  receiver.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return receiver;
}

test('the command is killed in mid-delivery, and each attach tries again and says how it went', async () => {
  const [cli, receiver] = await Promise.all([startCli([{ text: 'Done.' }]), startReceiver()]);
  await cli.write(
    'agent.mjs',
    `export default { name: 'courier', deliver: ({ result, idempotencyKey }) =>
       fetch('${receiver.url}', { method: 'POST', headers: { 'Idempotency-Key': idempotencyKey }, body: result.output }) };`,
  );
  const first = cli.start(['run', 'Go', '--id', cli.id, '--agent', 'agent.mjs', ...cli.modelFlags]);
  await vi.waitUntil(() => receiver.posts.length > 0 && first.output.stdout === 'Done.\n', PATIENTLY);
  first.child.kill('SIGKILL');
  await first.ended;

  receiver.status = 503;
  const second = await cli.run(['attach', cli.id]);
  expect(second).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(second.stderr).toContain('The receiver answered 503.');
  expect(second.stderr).toContain(`is not delivered yet. To try again: timebox attach ${cli.id}`);

  receiver.status = 200;
  const refused = receiver.posts.length;
  expect((await cli.run(['attach', cli.id])).stderr).not.toContain('deliver');
  expect(receiver.posts).toEqual(
    Array.from({ length: refused + 1 }, () => ({ key: receiver.posts[0]!.key, body: 'Done.' })),
  );
});

test("close leaves a sub-agent's delivery with a warning, remove refuses it, and the next process finds it and carries it on", async () => {
  const [home, receiver, id] = [await temporaryDirectory(), await startReceiver(), randomUUID()];
  const helper: Agent = {
    name: 'helper',
    model: scriptedModel([{ text: 'Helped.' }]),
    deliver: () => fetch(receiver.url),
  };
  const model = scriptedModel([callTo('ask', { prompt: 'Help.' }), { text: 'Done.' }]);
  const agent = { name: 'lead', model, tools: { ask: subAgent(helper, { description: 'Helps.' }) } };
  const warned = vi.spyOn(process, 'emitWarning').mockReturnValue();
  onTestFinished(() => warned.mockRestore());

  receiver.status = 503;
  const first = await startOwnTimebox(home);
  await (await first.start(agent, { id, prompt: 'Go.' })).output();
  await first.close();
  expect(warned).toHaveBeenCalledWith(expect.stringContaining(`the delivery of run "${id}"`), 'TimeboxWarning');

  const second = await startOwnTimebox(home);
  await expect(second.remove(id)).rejects.toThrow(/has a delivery that is retried until/);
  await expect.poll(() => second.runsWithHooksLeft(), PATIENTLY).toContain(id);
  receiver.status = 200;
  await (await second.attach(agent, id)).hooks({ wait: true });
  expect(await second.get(`${id}:1.1`).hooks()).toMatchObject({
    deliver: { state: 'finished', attempts: receiver.posts.length },
  });
  await second.remove(id);
});
