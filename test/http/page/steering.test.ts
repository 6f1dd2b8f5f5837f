import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { callTo, gate, resultsIn } from '../../runs/scripted-run.ts';
import { expectSound, expectText, isFocused, MARKUP, pressByKeyboard, useBrowser } from '../../support/browser.ts';
import { PATIENTLY } from '../../support/cli.ts';
import type { Script } from '../../support/scripted-provider.ts';
import { startServed } from '../../support/served.ts';

const openPage = useBrowser();
const hanging = { text: 'So far', end: 'hang' } as const;

async function openRun(script: Script, options: object = {}) {
  const served = await startServed(script);
  const { deadline } = (
    await served.api('/runs', { prompt: 'Pay the bills.', budget: '20m', id: served.id, ...options })
  ).body;
  const url = `${served.server.url}/#run=${served.id}`;
  const opened = await openPage(url);
  const posts = () =>
    opened.requests.filter((request) => request.startsWith('POST')).map((request) => request.split('/').at(-1));
  const effects = () => readFile(join(served.directory, 'effects'), 'utf8').catch(() => '');
  return { ...served, ...opened, url, deadline, posts, effects };
}

test('hasty clicks approve one call, whose whole input was shown, and nothing moves under them', async () => {
  const memo = `${'Clause. '.repeat(400)}The end ${MARKUP}`;
  const { page, button, posts, effects, provider } = await openRun([
    callTo('pay', { to: 'Ann', memo }, { to: 'Bob\u202Etxt.exe' }),
    { text: 'Paid Ann.' },
  ]);
  const [first, second] = [
    page.getByRole('article', { name: 'call 1.1' }),
    page.getByRole('article', { name: 'call 1.2' }),
  ];
  await expectText(first).toContain(memo);
  await expectText(second).toContain('Bob\\u{202E}txt.exe');
  await expectSound(page, 'approvals');

  await button('Approve pay 1.1').click({ trial: true });
  const box = (await button('Approve pay 1.1').boundingBox())!;
  const click = () => page.mouse.click(box.x + 5, box.y + 5);
  await click();
  await click();
  await expectText(first).toContain('Approved.');
  await expect.poll(effects, PATIENTLY).toBe('Ann');
  await click();
  expect(await button('Approve pay 1.1').boundingBox()).toEqual(box);

  await page.getByLabel('Reason to deny pay 1.2').fill('Not him.');
  await button('Deny pay 1.2').click();
  await expectText(second).toContain('Denied: Not him.');
  await page.getByText('Paid Ann.').first().waitFor();
  expect(resultsIn(provider.requests[1])).toEqual(['Paid.', expect.stringContaining('Not him.')]);
  expect({ posts: posts(), effects: await effects() }).toEqual({ posts: ['approve', 'deny'], effects: 'Ann' });
});

test('a button that has just been uncovered, or has moved under the pointer, takes no click', async () => {
  const { page, button, posts } = await openRun([callTo('pay', { to: 'Ann' }, { to: 'Bob' }), hanging]);
  async function approveJustAfter(first: string) {
    await expect.poll(() => button('Approve pay 1.2').isEnabled(), PATIENTLY).toBe(true);
    // Both clicks are in the page, so that a slow machine cannot put time between them.
    await button(first).evaluate(async (pressed: any) => {
      pressed.click();
      await Promise.resolve();
      pressed.ownerDocument.querySelector('[aria-label="Approve pay 1.2"]').click();
    });
  }
  await page.setViewportSize({ width: 360, height: 400 });
  await button('2 calls to approve').click();
  await button('2 calls to approve').waitFor({ state: 'detached' });
  await page.setViewportSize({ width: 1280, height: 1000 });
  await button('Approve pay 1.1').click();
  await button('Cancel…').click();
  await approveJustAfter('Go back');
  await button('Clear decided').click({ trial: true });
  await approveJustAfter('Clear decided');
  expect(await page.getByRole('article').count()).toBe(1);
  await button('Deny pay 1.2').click();
  await expectText(page.getByRole('article')).toContain('Denied.');
  expect(posts()).toEqual(['approve', 'deny']);
});

test("of two tabs that decide a sub-agent's call, the later is told what the earlier did", async () => {
  const script = [callTo('ask', { prompt: 'Settle with Ann.' }), callTo('pay', { to: 'Ann' }), hanging];
  const { page, button, url, effects } = await openRun(script);
  await expectText(page.getByRole('article')).toMatch(/Sub-agent helper asks to run it.*Its task: Settle with Ann\./s);
  const other = await openPage(url);
  const [arrived, held] = [gate(), gate()];
  await other.page.route('**/deny', (route) => (arrived.open(), held.opened.then(() => route.continue())));
  await other.button('Deny pay 1.1:1.1').click();
  await arrived.opened;
  expect(await other.button('Approve pay 1.1:1.1').isDisabled()).toBe(true);

  await button('Approve pay 1.1:1.1').click();
  await expect.poll(effects, PATIENTLY).toBe('Ann');
  held.open();
  await expectText(other.page.getByRole('article')).toContain('Your choice came too late. Approved.');
  await expectSound(other.page, 'approval-too-late');
});

test('a run is steered by keyboard: its deadline is moved, it is sent a message, and it is finished', async () => {
  const { open, opened } = gate();
  const script = [{ ...callTo('save', { name: 'a', text: 'b' }), hold: opened }, hanging, { text: 'In short: yes.' }];
  const { page, button, posts, provider, statusOf, id, deadline } = await openRun(script);
  await provider.waitForRequest(1);

  await page.getByLabel('Time to add').fill('10');
  await page.keyboard.press('Enter');
  await page.getByText('has no unit').waitFor();
  await page.getByLabel('Time to add').fill('10m');
  await page.getByLabel('Time to add').evaluate((input: any) => {
    input.form.requestSubmit();
    input.form.requestSubmit();
  });
  await expectText(page.getByRole('timer')).toMatch(/^2\d:\d\d left/);
  await expect.poll(() => button('Move deadline').isEnabled(), PATIENTLY).toBe(true);
  expect(Date.parse((await statusOf(id)).deadline) - Date.parse(deadline)).toBe(600_000);

  await page.getByLabel('Message').fill(`Be brief ${MARKUP}`);
  await page.keyboard.press('Enter');
  const message = page.getByRole('listitem').filter({ hasText: `Be brief ${MARKUP}` });
  await expectText(message).toContain('Waiting for the next step');
  await expectSound(page, 'message-waiting');
  open();
  await expectText(message).toContain('Delivered');
  expect((await provider.waitForRequest(2)).rawBody).toContain('Be brief');

  await pressByKeyboard(button('Finish…'));
  expect(await isFocused(button('Go back'))).toBe(true);
  await expectSound(page, 'confirmation');
  await pressByKeyboard(button('Finish now'));
  await page.getByText('gave a forced answer, since it was asked to finish').waitFor();
  await expectText(page.locator('#answer')).toMatch(/^Forced answer.*In short: yes\./s);
  await expectText(page.locator('.cuts')).toMatch(/Model, step 2\s+Cut by a request to finish/);
  expect([await isFocused(button('Finish…')), await button('Finish…').isDisabled()]).toEqual([true, true]);
  expect(posts()).toEqual(['extend', 'say', 'finish']);
  await expectSound(page, 'ended-forced');
});

test('a cancel and a nearer deadline ask first, and a message that the end overtakes says so', async () => {
  const { page, button, posts } = await openRun([hanging], { budget: undefined });
  await button('Set deadline').click();
  await expectText(page.getByRole('timer')).toMatch(/left/);
  await page.getByLabel('Time to add').fill('-2m');
  await button('Move deadline').click();
  await page.getByRole('dialog', { name: 'Bring the deadline forward?' }).waitFor();
  await page.keyboard.press('Escape');
  await button('Cancel…').click();
  await button('Go back').click();

  await page.getByLabel('Message').fill('Too late.');
  await button('Send').click();
  await page.getByText('Waiting for the next step').waitFor();
  await page.locator('.writing', { hasText: 'So far' }).waitFor();
  expect(posts()).toEqual(['extend', 'say']);
  await button('Cancel…').click();
  await button('Cancel the run').click();
  await page.getByText('the run was cancelled').waitFor();
  await page.getByText('Not delivered before the end').waitFor();
  await expectText(page.locator('#answer')).toMatch(/^Fragment.*So far/s);
  await expectSound(page, 'ended-cancelled');
});

test('a control that is sent as the run ends is refused in words, and what was typed is kept', async () => {
  const ending = gate();
  const { page, button } = await openRun([{ text: 'Done.', holdEnd: ending.opened }]);
  const held = gate();
  await page.route('**/say', (route) => (ending.open(), held.opened.then(() => route.continue())));
  await page.getByLabel('Message').fill('One more thing.');
  const box = await button('Cancel…').boundingBox();
  await button('Send').click();
  await page.getByText('This is a whole answer.').waitFor();
  held.open();

  await expectText(page.locator('.controls .refusal')).toMatch(/has (already )?ended/);
  expect(await page.getByLabel('Message').inputValue()).toBe('One more thing.');
  expect(await button('Cancel…').boundingBox()).toEqual(box);
});
