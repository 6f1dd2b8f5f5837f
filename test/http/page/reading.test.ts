import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { expect, test } from 'vitest';
import { directoryStore } from '../../../src/index.ts';
import { callTo } from '../../runs/scripted-run.ts';
import { expectSound, expectText, MARKUP, pressByKeyboard, useBrowser } from '../../support/browser.ts';
import { startCli } from '../../support/cli.ts';
import { recordAsReleased } from '../../support/made-up-runs.ts';
import { startServed } from '../../support/served.ts';

const openPage = useBrowser();

async function downloaded(page: Page, name: string) {
  const [file] = await Promise.all([page.waitForEvent('download'), page.getByRole('button', { name }).click()]);
  return { name: file.suggestedFilename(), text: await readFile(await file.path(), 'utf8') };
}

test('a report is set for reading, a citation opens its passage, and it is copied and downloaded', async () => {
  const cli = await startCli((request, index) => {
    if (index === 0) return callTo('search_documents', { query: 'ferry' });
    const [label] = /\[S[\da-f]{6}\]/.exec(request.rawBody)!;
    const table = `| ${'Harbour | '.repeat(9)}\n|${' - |'.repeat(9)}\n| ${'Noon | '.repeat(9)}`;
    return {
      text: `# Ferries\n\nThe ferry leaves at noon on weekdays ${label}.\n\n${table}\n\n${MARKUP} [b](javascript:alert(1))`,
    };
  });
  await cli.write(
    'notes/ferry.md',
    `# Timetable\n\nTickets are sold aboard. The ferry leaves at noon on weekdays. ${MARKUP}`,
  );
  const { url } = await cli.startService(['serve', '--files', 'notes', '--no-web', ...cli.modelFlags]);
  const { page, button } = await openPage(`${url}/#ask`);
  await page.getByLabel('Question').fill('When does the ferry leave?');
  await page.getByLabel('Budget').fill('5m');
  await button('Start').click();

  await page.getByText(/^The run gave its answer after .*, with .* to spare\.$/).waitFor();
  await expectText(page.locator('.report')).toContain(MARKUP);
  await expectSound(page, 'report');
  await pressByKeyboard(button('[1]'));
  await expectText(page.locator(':popover-open mark')).toBe('The ferry leaves at noon on weekdays.');
  await expectText(page.locator(':popover-open')).toContain('Tickets are sold aboard.');
  await expectSound(page, 'citation');
  await page.keyboard.press('Escape');

  await button('Copy').click();
  await page.getByText('Copied.').waitFor();
  const markdown = await downloaded(page, 'Download Markdown');
  expect(markdown).toEqual({
    name: expect.stringMatching(/^run-\w+\.md$/),
    text: expect.stringMatching(/^# Ferries.*weekdays \[1\]/s),
  });
  expect(await page.evaluate('navigator.clipboard.readText()')).toBe(markdown.text);
  expect((await downloaded(page, 'Download HTML')).text).toMatch(/^<!doctype html>.*popovertarget="passage-1"/s);
  await page.locator('summary', { hasText: 'Files' }).click();
  expect(JSON.parse((await downloaded(page, 'report.json')).text)).toMatchObject({ markdown: markdown.text });
});

test("the transcript folds by step, and a search finds a sub-agent's steps too", async () => {
  const { api, id, server } = await startServed([
    { ...callTo('ask', { prompt: 'Look it up.' }), text: 'I will ask.' },
    callTo('save', { name: 'a', text: `The "Blue\nHeron" (1921) ${MARKUP}` }),
    { text: 'It is saved.' },
    { status: 401, error: { type: 'authentication_error', message: `No such key ${MARKUP}` } },
  ]);
  await api('/runs', { prompt: `Which boat? ${'Think well. '.repeat(30)}The last words.`, id });
  const { page } = await openPage(`${server.url}/#run=${id}`);
  await page.getByText('the run failed because a call to its model ended in an error').waitFor();
  await expectText(page.locator('.ending')).toContain(`No such key ${MARKUP}`);
  await page.getByText('The whole question').click();
  await expectText(page.locator('.heading pre')).toMatch(/The last words\.$/);

  const transcript = page.locator('.transcript');
  await transcript.locator('summary', { hasText: 'Step 1' }).click();
  await expectText(transcript).toMatch(/Which boat.*I will ask\..*prompt\s+Look it up\..*It is saved\./s);
  await transcript.getByText('Its own steps').click();
  await transcript.locator('.call summary', { hasText: 'Step 1' }).click();
  await expectText(transcript).toContain(MARKUP);
  await expectSound(page, 'ended-failed');

  await page.getByLabel('Search the transcript').fill('"blue heron" (');
  await page.keyboard.press('Enter');
  await page.getByText('Found in 1 step.').waitFor();
  await page.getByText('Sub-agent helper › Step 1').click();
  await expectText(transcript.locator('dd mark')).toBe('"Blue\nHeron" (');
  await expectSound(page, 'search');
  await page.getByLabel('Search the transcript').fill('');
  expect(await transcript.getByText('I will ask.').isVisible()).toBe(true);
});

test('a long run of the first release opens with a few requests and bars, and any call can be reached', async () => {
  const { home, id, server } = await startServed([]);
  await recordAsReleased(directoryStore(join(home, 'records')), {
    runId: id,
    startedAt: Date.now() - 60_000,
    steps: 300,
  });
  const { page, requests } = await openPage(`${server.url}/#run=${id}`);
  await expectText(page.locator('.report')).toBe('Done.');
  expect(await page.locator('.step').count()).toBe(301);
  expect(await page.locator('.bar').count()).toBeLessThan(100);
  expect(requests.filter((request) => /\/api\/(?!.*\/tree)/.test(request))).toEqual([`GET /api/runs/${id}/text`]);

  await page.locator('.lane', { hasText: 'Tools' }).getByRole('button').first().focus();
  await page.keyboard.press('End');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').getByText('look_up, step 300').click();
  await expectText(page.getByRole('dialog')).toContain('Found.');
});
