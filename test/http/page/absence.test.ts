import { expect, inject, onTestFinished, test } from 'vitest';
import { callTo } from '../../runs/scripted-run.ts';
import { expectSound, expectText, useBrowser } from '../../support/browser.ts';
import { PATIENTLY } from '../../support/cli.ts';
import { startRelay } from '../../support/relay.ts';
import { startServed } from '../../support/served.ts';

const openPage = useBrowser();

test('a wrong token is said to be wrong, and an unknown run to be unknown', async () => {
  const { api, id, server } = await startServed([{ text: 'Noon.' }], { TIMEBOX_TOKEN: 'open-sesame' });
  await api('/runs', { prompt: 'When?', id });
  const { page } = await openPage(`${server.url}/#run=${id}`);
  for (const token of ['open', 'sésame→']) {
    await page.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
    await page.getByText('That token is wrong.').waitFor();
  }
  await expectSound(page, 'wrong-token');
  await page.getByLabel('Token').fill(' open-sesame ');
  await page.keyboard.press('Enter');
  await expectText(page.locator('.report')).toBe('Noon.');

  await page.goto(`${server.url}/#run=${encodeURIComponent('no/such ü')}`);
  await page.getByText('There is no run with the id no/such ü.').waitFor();
  await expectSound(page, 'unknown-run');
});

test('a server that dies or hangs is said to be away, and the page carries on from where it was', async () => {
  const script = [
    callTo('ask', { prompt: 'Settle it.' }),
    callTo('pay', { to: 'Ann' }),
    { text: 'Paid.' },
    { text: 'Done.' },
  ];
  const { api, id, server, serve } = await startServed(script);
  await api('/runs', { prompt: `Pay ${id}`, budget: '20m', id });
  const { page, button, requests } = await openPage(`${server.url}/#run=${id}`);
  const list = (await openPage(`${server.url}/#search=${id}`)).page;
  await list.getByText('Needs your approval').waitFor();
  await page.getByLabel('Reason to deny').fill('Half typed');
  await button('Approve pay 1.1:1.1').click({ trial: true });

  server.child.kill('SIGSTOP');
  await expectText(page.getByRole('alert')).toMatch(/^The server does not answer\. This is how the run stood at/);
  server.child.kill('SIGKILL');
  await expectText(list.getByRole('alert')).toMatch(/^The server does not answer\. This list is as it was at/);
  await list.getByText('Was running').waitFor();
  await expectText(page.locator('.activity')).toMatch(/^Not live.*When last heard of: /s);
  expect(await button('Approve pay 1.1:1.1').isDisabled()).toBe(true);
  const stoppedClock = await page.getByRole('timer').innerText();
  await expectSound(page, 'server-away');
  await expectSound(list, 'list-server-away');
  expect(await page.getByRole('timer').innerText()).toBe(stoppedClock);

  await serve('--port', new URL(server.url).port);
  await expectText(list.getByRole('alert')).toBe('');
  await button('Approve pay 1.1:1.1').click();
  await expectText(page.locator('.report')).toBe('Done.');
  expect(await page.getByLabel('Reason to deny').inputValue()).toBe('Half typed');
  expect(await page.locator('.step').count()).toBe(2);
  expect(requests.findLast((request) => request.includes('/events/tree'))).toMatch(/after=\d+\.0%2C1\.1%3D[1-9]/);
});

test('a run whose worker is killed says so, and is live again once it is attached', async () => {
  const { id, server, start, modelFlags, provider } = await startServed([
    callTo('pay', { to: 'Ann' }),
    { text: 'Done.' },
  ]);
  const running = start(['run', 'Pay.', '--agent', 'clerk.mjs', '--budget', '20m', '--id', id, ...modelFlags]);
  await provider.waitForRequest(1);
  const { page, button } = await openPage(`${server.url}/#run=${id}`);
  await button('Approve pay 1.1').waitFor();

  running.child.kill('SIGKILL');
  await expectText(page.getByRole('alert')).toMatch(/^No worker is answering for this run\./);
  await expectText(page.locator('.activity')).toMatch(/^No worker.*When last heard of: /s);
  await expectSound(page, 'worker-away');
  start(['attach', id]);
  await expect.poll(() => page.getByRole('alert').innerText(), PATIENTLY).toBe('');
  await button('Approve pay 1.1').click();
  await expectText(page.locator('.report')).toBe('Done.');
});

test('tabs that are hidden keep no connection from the one in use, and their titles say what the run needs', async () => {
  const { api, id, server } = await startServed([callTo('pay', { to: 'Ann' }), { text: 'Done.' }]);
  await api('/runs', { prompt: 'Pay.', id });
  const url = `${server.url}/#run=${id}`;
  const { page, button } = await openPage(url);
  await button('Approve pay 1.1').waitFor();

  // A browser with no window shows all its tabs, and gives a server six connections as any other does.
  for (let tabs = 0; tabs < 6; tabs++) {
    const hidden = await page.context().newPage();
    await hidden.addInitScript("Object.defineProperty(document, 'hidden', { value: true })");
    await hidden.goto(url);
    await expect.poll(() => hidden.title(), PATIENTLY).toBe('Needs your approval: Pay. · Timebox');
  }
  await button('Approve pay 1.1').click();
  await expectText(page.locator('.report')).toBe('Done.');
});

test('an outage of Temporal is not blamed on the worker', async () => {
  const relay = await startRelay(Number(inject('temporalAddress').split(':')[1]));
  onTestFinished(() => relay.close());
  const { api, id, server } = await startServed([callTo('pay', { to: 'Ann' })], {
    TEMPORAL_ADDRESS: `127.0.0.1:${relay.port}`,
  });
  await api('/runs', { prompt: `Pay ${id}`, id });
  const { page } = await openPage(`${server.url}/#run=${id}`);
  const list = (await openPage(`${server.url}/#search=${id}`)).page;
  for (const each of [page, list]) await each.getByText('Needs your approval').waitFor();

  relay.set('drop');
  for (const each of [page, list])
    await expectText(each.getByRole('alert')).toMatch(/^The server cannot reach Temporal\./);
  await expectText(page.locator('.activity')).toMatch(/^Not live/);
  relay.set('pass');
  await expectText(page.locator('.activity')).toMatch(/^Needs your approval/);
});
