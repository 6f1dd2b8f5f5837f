import { join } from 'node:path';
import { expect, test } from 'vitest';
import { directoryStore } from '../../../src/index.ts';
import { callTo } from '../../runs/scripted-run.ts';
import { CLERK } from '../../support/agent-file.ts';
import { expectSound, expectText, isFocused, MARKUP, useBrowser } from '../../support/browser.ts';
import { PATIENTLY } from '../../support/cli.ts';
import { recordAsWorker } from '../../support/made-up-runs.ts';
import { startServed } from '../../support/served.ts';

const openPage = useBrowser();

test('a refusal shows beside its field, what was typed is kept, and a lost reply starts no second run', async () => {
  const { api, id, server } = await startServed(() => ({ text: 'Noon.' }));
  const { page, button } = await openPage(`${server.url}/#search=${id}`);
  await page.getByText('No run matches.').waitFor();
  await page.getByRole('link', { name: 'New run' }).click();
  async function expectRefusal(label: string, text: RegExp) {
    await button('Start').click();
    const field = page.getByLabel(label, { exact: true });
    await expectText(page.locator(`[id="${await field.getAttribute('aria-describedby')}"]`)).toMatch(text);
    await expect.poll(() => isFocused(field), PATIENTLY).toBe(true);
  }

  await expectRefusal('Question', /is empty/);
  await page.getByLabel('Question').fill(`When? ${id}`);
  await page.getByLabel('Budget').fill('90');
  await page.getByRole('link', { name: 'Runs' }).click();
  await page.getByRole('heading', { name: 'Runs' }).waitFor();
  await page.goBack();
  await expectRefusal('Budget', /has no unit/);
  await expectSound(page, 'form');
  await page.getByLabel('Time limit').selectOption('deadline');
  await expectRefusal('Deadline', /Choose a day and a time/);
  await page.getByLabel('Deadline').fill('2020-01-31T17:00');
  await expectRefusal('Deadline', /has passed/);
  const deadline = new Date(Date.now() + 3_600_000).toISOString().slice(0, 16);
  await page.getByLabel('Deadline').fill(deadline);
  await page.getByLabel('Drafts').selectOption('false');

  await page.route('**/api/runs', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await button('Start').click();
  await page.getByText('it is safe to send it again').waitFor();
  await button('Start').click();
  await page.getByRole('heading', { name: `When? ${id}` }).waitFor();
  const { body: runs } = await api(`/runs?search=${id}`);
  expect(runs).toMatchObject([{ deadline: `${deadline}:00.000Z` }]);
  expect((await api(`/runs/${runs[0].runId}/request`)).body).toMatchObject({ draft: false });
});

test('an ended run is asked again with its whole question and its context, and is resumed', async () => {
  const greeter = CLERK.replace(
    "name: 'clerk',",
    "name: 'clerk', instructions: ({ context }) => `Serve ${context.user}.`,",
  );
  const { api, id, server, provider, statusOf } = await startServed(
    (_, index) => ({ text: `Answer ${index + 1}.` }),
    {},
    greeter,
  );
  const prompt = `When? ${'Think well. '.repeat(30)}`;
  const labels = { team: 'travel', batch: 'b', 'batch.index': '0' };
  await api('/runs', { prompt, budget: '1h 30m', id, context: { user: 'u42' }, labels });
  const { page, button } = await openPage(`${server.url}/#run=${id}`);

  await page.getByRole('link', { name: 'Ask again' }).click();
  expect([await page.getByLabel('Question').inputValue(), await page.getByLabel('Budget').inputValue()]).toEqual([
    prompt,
    '1h 30m',
  ]);
  await button('Start').click();
  await expectText(page.locator('.report')).toBe('Answer 2.');
  expect(provider.requests[1]!.messages).toEqual(provider.requests[0]!.messages);
  expect((await statusOf(page.url().split('=')[1]!)).labels).toEqual({ team: 'travel' });

  await page.getByRole('link', { name: 'Resume', exact: true }).click();
  await page.getByLabel('Message (optional)').waitFor();
  await expectSound(page, 'form-resume');
  await button('Resume').click();
  await expectText(page.locator('.report')).toBe('Answer 3.');
  await expectText(page.locator('.heading h1')).toMatch(/^Resumed: When\? Think well/);
  await page.getByText('Instructions, and any earlier conversation').click();
  await expectText(page.locator('.transcript')).toMatch(/Serve u42\..*When\?.*Answer 2\./s);
});

test('the list has questions, filters and pages in its address, and a batch is one row that opens', async () => {
  const script = [
    callTo('ask', { prompt: 'Settle it.' }),
    callTo('pay', { to: 'Ann' }),
    { text: 'Paid.' },
    { text: 'Done.' },
  ];
  // Runs that other tests have open on the same Temporal server are in the list too, so this one has an agent of its own.
  const agent = `clerk-${Date.now()}`;
  const { api, id, home, server } = await startServed(script, {}, CLERK.replace("name: 'clerk'", `name: '${agent}'`));
  const store = directoryStore(join(home, 'records'));
  const startedAt = Date.now() - 3_600_000;
  for (let index = 0; index < 60; index++) {
    const labels = { batch: 'ports', 'batch.index': String(index) };
    const end = index < 2 ? 'failed' : 'completed';
    await recordAsWorker(store, {
      runId: `port-${index}`,
      startedAt: startedAt + index,
      agent,
      prompt: `Is port ${index} open?`,
      labels,
      end,
    });
  }
  await recordAsWorker(store, {
    runId: 'old',
    startedAt: startedAt - 1,
    agent,
    prompt: 'When was the pier built?',
    labels: { team: 'history' },
  });
  await api('/runs', { prompt: `Pay Ann ${MARKUP}`, budget: '20m', id, labels: { team: 'travel' } });

  const { page, button } = await openPage(`${server.url}/#agent=${agent}`);
  const rows = page.locator('main > .view > .runs > li');
  await expectText(rows.first()).toMatch(/Pay Ann <img.*Needs your approval\s+(19|20):\d\d left.*team=travel/s);
  await expectText(rows.nth(1)).toMatch(/Batch ports: 60 runs\s+58 answered\s+2 failed/);
  expect(await rows.count()).toBe(3);
  await expectSound(page, 'list');
  await page.getByText('Batch ports').click();
  const port = page.getByRole('link', { name: 'Is port 30 open?' });
  await port.click();
  await page.getByRole('heading', { name: 'Is port 30 open?' }).waitFor();
  await page.goBack();
  await expect.poll(() => isFocused(port), PATIENTLY).toBe(true);
  expect((await port.boundingBox())!.y).toBeLessThan(800);
  await page.getByRole('link', { name: 'List and filter them all' }).click();
  await page.getByRole('link', { name: 'Older runs' }).click();
  await page.reload();
  await expectText(rows.last()).toMatch(/Is port 0 open\?\s+Model failed/);
  expect(await rows.count()).toBe(10);
  await expectSound(page, 'list-of-batch');

  await page.getByRole('link', { name: 'Clear the filters' }).click();
  await page.getByRole('link', { name: 'Clear the filters' }).waitFor({ state: 'detached' });
  await page.getByLabel('Search questions').fill('pier');
  await page.getByLabel('Since').fill('yesterday');
  await button('Filter').click();
  await page.getByText('since "yesterday" is not a time').waitFor();
  await page.getByLabel('Since').fill('2h');
  await page.keyboard.press('Enter');
  await expectText(rows).toMatch(/^When was the pier built\?\s+Answered/);
  expect(page.url()).toMatch(/#search=pier&since=2h$/);

  await page.goto(`${server.url}/#status=running&agent=${agent}`);
  const link = page.getByRole('link', { name: 'Pay Ann' });
  await link.focus();
  await api(`/runs/${id}/approve`, { call: '1.1:1.1' });
  await page.getByText('No longer in this list').waitFor();
  expect(await isFocused(link)).toBe(true);
});
