import { chromium } from 'playwright-core';
import { expect, inject, onTestFinished, test } from 'vitest';
import { callTo } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { startServed } from '../support/served.ts';

const executablePath = inject('programs').chromium;
const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';

async function openPage(url: string) {
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'];
  const browser = await chromium.launch({ executablePath, args });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENTLY.timeout);
  const errors: Error[] = [];
  const origins = new Set<string>();
  page
    .on('pageerror', (error) => errors.push(error))
    .on('request', (request) => origins.add(new URL(request.url()).origin));
  await page.goto(url);

  /** Reaches a control with the Tab key alone, and presses Enter. */
  async function use(role: 'link' | 'button', name: string) {
    const control = page.getByRole(role, { name });
    await control.waitFor();
    for (let tabs = 0; !(await control.evaluate((found) => found.matches(':focus'))); tabs++) {
      expect(tabs).toBeLessThan(300);
      await page.keyboard.press('Tab');
    }
    await page.keyboard.press('Enter');
  }
  return { page, use, errors, origins };
}

test.skipIf(!executablePath)('a run is watched and steered by keyboard, and no text becomes markup', async () => {
  const { api, id, server, provider, statusOf } = await startServed([
    callTo('ask', { prompt: MARKUP }),
    callTo('pay', { to: MARKUP }),
    { text: 'Paid.' },
    { text: `Thinking ${MARKUP}`, end: 'hang' },
    { text: `# Report\n\n${MARKUP}\n\n![a](http://other.test/a.png) [b](javascript:alert(1))` },
  ]);
  const { deadline } = (await api('/runs', { prompt: MARKUP, budget: '20m', id })).body;
  const { page, use, errors, origins } = await openPage(server.url);

  await use('link', id);
  await use('button', 'Approve pay');
  await page.locator('#writing', { hasText: `Thinking ${MARKUP}` }).waitFor();
  expect(await page.locator('.mark').allInnerTexts()).toEqual(['notice 16:00', 'reserve 19:00', 'deadline 20:00']);
  // A busy machine may keep the run waiting for its worker, which rightly shows as an outage.
  const lanes = page.locator('.lane .name', { hasNotText: 'outage' });
  expect(await lanes.allInnerTexts()).toEqual(['model', 'ask', 'model', 'approval', 'tool']);
  const countdown = await page.getByRole('timer').innerText();
  await expect.poll(() => page.getByRole('timer').innerText(), PATIENTLY).not.toBe(countdown);

  await use('button', 'Extend');
  await page.getByText('deadline 30:00').waitFor();
  expect(Date.parse((await statusOf(id)).deadline) - Date.parse(deadline)).toBe(600_000);
  await use('button', 'Finish now');
  await page.getByRole('heading', { name: 'Report' }).waitFor();

  expect(await page.locator('#report').innerText()).toContain(MARKUP);
  expect(await page.locator('#transcript').textContent()).toContain(MARKUP);
  expect(await page.locator('main img, main script, a[href^="javascript"]').count()).toBe(0);
  expect(await page.locator('.bar.cut').getAttribute('title')).toContain('cut (finish)');
  expect({ errors, origins: [...origins], problems: provider.problems }).toEqual({
    errors: [],
    origins: [server.url],
    problems: [],
  });
});

test.skipIf(!executablePath)('the page asks for the token, shows a refusal, and cancels', async () => {
  const { api, id, server } = await startServed([{ text: 'So far', end: 'hang' }], { TIMEBOX_TOKEN: 'open-sesame' });
  await api('/runs', { prompt: 'Go.', budget: '20m', id });
  const { page, use } = await openPage(`${server.url}/#run=${id}`);
  await page.getByLabel('Token').fill('open-sesame');
  await use('button', 'Sign in');

  await page.getByLabel('Extend by').fill('10');
  await use('button', 'Extend');
  await page.getByRole('alert').filter({ hasText: 'unit' }).waitFor();
  await page.locator('#writing', { hasText: 'So far' }).waitFor();
  await use('button', 'Cancel run');
  await page.getByRole('heading', { name: 'Partial work' }).waitFor();
  expect(await page.locator('#report').innerText()).toBe('So far');
});
