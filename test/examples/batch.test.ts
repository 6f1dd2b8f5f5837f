import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, inject, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { SCRIPTED_KEY, startScriptedProvider } from '../support/scripted-provider.ts';

const LIMIT = { open: 8, perMinute: 500 };

test('the batch example answers 200 questions within a rate limit, and asks nothing finished again after kill -9', async () => {
  const asked: string[] = [];
  let [open, refused] = [0, 0];
  await using provider = await startScriptedProvider(async ({ messages }) => {
    const inLastMinute = provider.requests.filter(({ receivedAt }) => receivedAt > Date.now() - 60_000).length;
    if (open >= LIMIT.open || inLastMinute > LIMIT.perMinute) {
      refused += 1;
      return { status: 429, headers: { 'retry-after': '1' } };
    }
    const [year] = /\d{4}/.exec(messages.find(({ role }) => role === 'user')!.text)!;
    asked.push(year);
    open += 1;
    await sleep(200);
    open -= 1;
    return { text: `The scripted invention of ${year}.` };
  });
  const env = {
    ...process.env,
    TEMPORAL_ADDRESS: inject('temporalAddress'),
    TIMEBOX_HOME: await temporaryDirectory(),
    TIMEBOX_STORE: '',
    OPENAI_BASE_URL: provider.url,
    OPENAI_API_KEY: SCRIPTED_KEY,
  };

  async function runExample({ killAfter = Infinity } = {}) {
    const command = ['node_modules/jiti/lib/jiti-cli.mjs', 'examples/batch.ts'];
    const child = spawn(process.execPath, command, { env, stdio: ['ignore', 'pipe', 'inherit'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const closed = once(child, 'close');
    const lines: string[] = [];
    for await (const line of createInterface(child.stdout)) if (lines.push(line) === killAfter) child.kill('SIGKILL');
    const [code, signal] = await closed;
    return { lines, ending: signal ?? code };
  }

  const first = await runExample({ killAfter: 60 });
  expect(first.ending).toBe('SIGKILL');
  await expect.poll(() => open).toBe(0);
  const second = await runExample();

  const years = Array.from({ length: 200 }, (_, index) => String(1800 + index));
  expect(second.ending).toBe(0);
  expect(second.lines.toSorted()).toEqual(years.map((year) => `${year}: The scripted invention of ${year}.`));
  const askedAgain = asked.filter((year, at) => asked.indexOf(year) < at);
  expect(first.lines.filter((line) => askedAgain.includes(line.slice(0, 4)))).toEqual([]);
  // Only a request that was open at the kill is sent again.
  expect(askedAgain.length).toBeLessThanOrEqual(20);
  expect(refused).toBe(0);
}, 240_000);
