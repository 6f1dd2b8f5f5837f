import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { chromium, type Browser } from 'playwright-core';
import which from 'which';
import { startDevServer } from '../support/dev-server.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { percentile } from './statistics.ts';

const STEPS = 2000;
const OPENINGS = 5;
const IDLE_MS = 10_000;

const AGENT = `
  const inputSchema = { [Symbol.for('vercel.ai.schema')]: true, jsonSchema: { type: 'object' }, validate: undefined };
  const look = { inputSchema, execute: ({ step }) => 'Found ' + step + '.' };
  export default { name: 'long', maxSteps: ${STEPS + 10}, flagRepeats: false, tools: { look } };`;

/** Scrolls to the end of the page at 200 pixels a frame, and gives the time between each frame and the next. */
const SCROLL = `(async () => {
  const gaps = [];
  for (let before = await new Promise(requestAnimationFrame); scrollY + innerHeight < document.body.scrollHeight - 1; ) {
    scrollBy(0, 200);
    const at = await new Promise(requestAnimationFrame);
    gaps.push(at - before);
    before = at;
  }
  return gaps;
})()`;

/** A real run of 2,000 steps, in a browser with an empty cache: while its last model call streams, and once it has ended. */
export async function pageCosts(command: string) {
  const [temporal, home] = await Promise.all([startDevServer(), mkdtemp(join(tmpdir(), 'timebox-bench-'))]);
  const provider = await startScriptedProvider((_, step) => {
    // Each request holds the whole conversation, and the provider would keep them all.
    provider.requests.length = 0;
    return step < STEPS
      ? { text: 'I will look.', toolCalls: [{ name: 'look', input: { step } }] }
      : { text: 'So far', end: 'pings' };
  });
  await writeFile(join(home, 'agent.mjs'), AGENT);
  const flags = [
    '--agent',
    join(home, 'agent.mjs'),
    '--model',
    'openai-compatible:scripted',
    '--base-url',
    provider.url,
  ];
  const env = { ...process.env, TIMEBOX_HOME: home, TEMPORAL_ADDRESS: temporal.address };
  const server = spawn(process.execPath, [command, 'serve', '--port', '0', ...flags], { env });
  const browser = await chromium.launch({ executablePath: await which('chromium'), args: ['--no-proxy-server'] });
  try {
    let url!: string;
    for await (const line of createInterface(server.stderr)) if ((url = line.split('Serving at ')[1]!)) break;
    const id = randomUUID();
    const post = (path: string, body: object) =>
      fetch(`${url}/api/runs${path}`, { method: 'POST', body: JSON.stringify(body) });
    await post('', { prompt: 'Go.', budget: '90m', id });

    const watcher = await browser.newPage();
    await watcher.goto(`${url}/#run=${id}`);
    await watcher.locator('.writing', { hasText: 'So far' }).waitFor({ timeout: 60 * 60_000 });
    await watcher.close();
    const running = await measure(browser, `${url}/#run=${id}`, '.writing');
    await post(`/${id}/cancel`, {});
    await (await fetch(`${url}/api/runs/${id}/events`)).text();
    return { running, ended: await measure(browser, `${url}/#run=${id}`, '.report') };
  } finally {
    server.kill('SIGKILL');
    await Promise.all([once(server, 'close'), browser.close(), provider.close(), temporal.stop()]);
    await rm(home, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** The page counts as open once it has drawn a frame with its last step and with the run's text in `textSelector`. */
async function measure(browser: Browser, url: string, textSelector: string) {
  const openings: number[] = [];
  for (;;) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    const devTools = await page.context().newCDPSession(page);
    let bytes = 0;
    await devTools.on('Network.dataReceived', ({ dataLength }) => (bytes += dataLength)).send('Network.enable');
    await page.goto(url, { waitUntil: 'commit' });
    const isOpen = `document.querySelectorAll('.step').length > ${STEPS} && document.querySelector('${textSelector}')`;
    openings.push(
      await page.evaluate<number>(`(async () => {
        while (!(${isOpen})) await new Promise(requestAnimationFrame);
        await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        return performance.now();
      })()`),
    );
    if (openings.length < OPENINGS) {
      await page.close();
      continue;
    }

    const openingBytes = bytes;
    await page.waitForTimeout(IDLE_MS);
    const idleBytes = bytes - openingBytes;
    const gaps = await page.evaluate<number[]>(SCROLL);
    await page.close();
    return {
      openMs: { p50: Math.round(percentile(openings, 50)), most: Math.round(Math.max(...openings)) },
      openingKB: Math.round(openingBytes / 1000),
      bytesIn10IdleSeconds: idleBytes,
      frameMs: { frames: gaps.length, p50: Math.round(percentile(gaps, 50)), p99: Math.round(percentile(gaps, 99)) },
    };
  }
}
