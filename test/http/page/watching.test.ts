import { expect, test } from 'vitest';
import { callTo, gate } from '../../runs/scripted-run.ts';
import { expectSound, expectText, isFocused, MARKUP, pressByKeyboard, useBrowser } from '../../support/browser.ts';
import { PATIENTLY } from '../../support/cli.ts';
import { startServed } from '../../support/served.ts';
import { CLERK } from '../../support/agent-file.ts';

const openPage = useBrowser();
const saving = (text: string) => callTo('save', { name: 'notes.txt', text });
const selected = 'getSelection().toString()';

const PHASED = CLERK.replace(
  /export default .*/s,
  `const phases = [{ agent: { name: 'plan' }, share: 0.1 }, { agent: { name: 'gather', tools: { ask } }, share: 0.9 }];
  export default { name: 'study', phases, prices: { scripted: { input: 1000, output: 1000 } } };`,
);

test('phases and sub-agents are a tree, a bar opens its call, and the ending says what was cut', async () => {
  const { api, id, server } = await startServed(
    [
      { text: 'The plan.' },
      callTo('ask', { prompt: `Count the ferries ${MARKUP}` }),
      callTo('save', { name: '../out', text: 'x' }),
      callTo('wait', { patience: 'endless' }),
      { silent: true },
    ],
    {},
    PHASED,
  );
  await api('/runs', { prompt: `How many ferries? ${MARKUP}`, budget: '20m', id });
  const { page, button } = await openPage(`${server.url}/#run=${id}`);
  await page.getByText('Phase gather. Sub-agent helper. Step 2: running wait.').waitFor();
  const helper = page.locator('.child .child .child-heading');
  await expectText(helper).toMatch(/Sub-agent helper\s+Running, step 2\s+Count the ferries <img/);
  await expectText(page.locator('.child-heading').first()).toMatch(/Phase plan\s+Done/);
  await expectSound(page, 'tree');

  const tools = page.locator('.child .child .lane', { hasText: 'Tools' }).getByRole('button').first();
  await pressByKeyboard(tools);
  const drawer = page.getByRole('dialog');
  // Two calls that are close in time share a bar, which then lists them.
  if ((await drawer.getAttribute('aria-label')) === '2 calls') await drawer.getByText('save, step 1').click();
  await expectText(drawer).toMatch(
    /Failed.*In Phase gather › Sub-agent helper|In Phase gather › Sub-agent helper.*Failed/s,
  );
  await expectText(drawer).toMatch(/Input\s+name\s+\.\.\/out.*Error\s+\S/s);
  await expectSound(page, 'drawer');
  await page.keyboard.press('Escape');
  await expect.poll(() => isFocused(tools), PATIENTLY).toBe(true);

  const deadline = new Date(Date.now() + 6000).toISOString();
  expect((await api(`/runs/${id}/extend`, { deadline })).body).toMatchObject({ deadline });
  await page.getByText(/the run reached its deadline before it had an answer/).waitFor();
  await expectText(page.locator('.cuts')).toMatch(/Sub-agent helper › wait, step 2\s+Cut .*It may have had its effect/);
  await expectText(page.locator('.ending')).toMatch(
    /Phase plan.*Phase gather\s+\d+s.*Tokens in\s+\d+.*Cost\s+(about )?0\.\d/s,
  );
  expect(await page.locator('main').innerText()).not.toMatch(/^.{0,20}max_wall_clock_exceeded/m);
  await expectSound(page, 'ended-cut');
  await button(/wait, step 2$/).click();
  await expectText(drawer).toMatch(/patience\s+endless/);
});

test('a wait for the provider and one for a rate limit are named, and drawn', async () => {
  const outage = {
    status: 503,
    headers: { 'retry-after': '300' },
    error: { type: 'overloaded', message: 'Back soon.' },
  };
  const { api, id, server, provider, write, startService } = await startServed([outage, saving('a')]);
  await api('/runs', { prompt: 'Go.', budget: '20m', id });
  const { page } = await openPage(`${server.url}/#run=${id}`);
  await expectText(page.locator('.sentence')).toMatch(/^Waiting for the provider, after this error: .*Back soon/);
  await page.getByRole('button', { name: 'Wait: provider: Waiting' }).waitFor();
  await expectSound(page, 'waits-for-provider');
  await api(`/runs/${id}/cancel`, {});
  await page.getByText('the run was cancelled').waitFor();
  await expectSound(page, 'ended-with-nothing');

  server.child.kill();
  await server.ended;
  await write(
    'clerk.mjs',
    `import { createOpenAI } from ${JSON.stringify(import.meta.resolve('@ai-sdk/openai'))};
    import { rateLimit } from 'timebox-agent';
    const model = createOpenAI({ baseURL: '${provider.url}', apiKey: 'sk-scripted' }).chat('gpt-4.1');
    export default { name: 'thrifty', model: rateLimit(model, { requestsPerMinute: 1 }) };`,
  );
  await startService(['serve', '--agent', 'clerk.mjs', '--port', new URL(server.url).port]);
  await api('/runs', { prompt: 'Go.', budget: '20m', id: `${id}-2` });
  await page.goto(`${server.url}/#run=${id}-2`);
  await page.getByText('Waiting for a rate limit. The model "gpt-4.1" is at its limit of requests a minute.').waitFor();
  await page.getByRole('button', { name: 'Wait: rate limit: Waiting' }).waitFor();
  await expectSound(page, 'waits-for-rate-limit');
});

test('news takes away no focus, selection, fold or scroll position, and nothing is fetched twice', async () => {
  const [more, answer] = [gate(), gate()];
  const draft = `The first draft.\n\n${'A paragraph.\n\n'.repeat(30)}`;
  const script = [
    saving('one'),
    { text: draft },
    { ...saving('two'), hold: more.opened },
    saving('three'),
    { text: 'The answer.', holdEnd: answer.opened },
  ];
  const { api, id, server } = await startServed(script);
  await api('/runs', { prompt: 'Go.', budget: '1h', draft: true, id });
  const { page, button, requests } = await openPage(`${server.url}/#run=${id}`);
  await expectText(page.locator('#answer')).toMatch(
    /^Draft.*This is a draft, written .*(ago|now), from the work up to step 1/s,
  );
  await button(/^Best so far: a draft from/).waitFor();
  await page.locator('summary', { hasText: 'Step 1' }).click();
  await page.locator('.transcript dd', { hasText: 'one' }).waitFor();
  await expectSound(page, 'draft');

  await page.getByLabel('Search the transcript').fill('half a wor');
  const top = () =>
    page.getByLabel('Search the transcript').evaluate((input) => Math.round(input.getBoundingClientRect().top));
  const before = { top: await top(), requests: requests.length };
  more.open();
  await page.locator('summary', { hasText: 'Step 4' }).waitFor();
  await page.locator('.writing', { hasText: 'The answer.' }).waitFor();
  expect(await isFocused(page.getByLabel('Search the transcript'))).toBe(true);
  expect(await page.locator('.transcript dd', { hasText: 'one' }).isVisible()).toBe(true);
  expect(await top()).toBe(before.top);
  expect(requests.slice(before.requests).filter((request) => !/tree\?after=[1-9]/.test(request))).toEqual([]);

  await page.getByText('The first draft.').selectText();
  await page.route('**/text', (route) => route.abort());
  answer.open();
  await expectText(page.locator('#answer')).toMatch(
    /^Draft.*its final text has not come yet.*The server does not answer/s,
  );
  await page.unroute('**/text');
  await button('Show the newer text').waitFor();
  expect(await page.evaluate(selected)).toContain('The first draft.');
  await button('Show the newer text').press('Enter');
  await expectText(page.locator('.report')).toBe('The answer.');
});

test('text that is selected as it streams stays selected', async () => {
  const next = gate();
  const { api, id, server } = await startServed([
    { ...saving('a'), text: 'First words.', holdEnd: next.opened },
    { text: 'Other words.', end: 'hang' },
  ]);
  await api('/runs', { prompt: 'Go.', id });
  const { page } = await openPage(`${server.url}/#run=${id}`);
  await page.locator('.writing', { hasText: 'First words.' }).selectText();
  next.open();
  await page.getByText('Paused for reading').waitFor();
  expect(await page.evaluate(selected)).toBe('First words.');
  await page.evaluate('getSelection().removeAllRanges()');
  await expectText(page.locator('.writing')).toBe('Other words.');
});

test('an answer that is retried and continued streams as one text, and its step is not called failed', async () => {
  const { open, opened } = gate();
  const { api, id, server } = await startServed([
    { status: 500 },
    { text: 'First half, ', finishReason: 'length', holdEnd: opened },
    { text: 'second half.', end: 'hang' },
  ]);
  await api('/runs', { prompt: 'Go.', id });
  const { page } = await openPage(`${server.url}/#run=${id}`);
  await page.locator('.writing', { hasText: 'First half,' }).waitFor();
  open();
  await expectText(page.locator('.writing')).toBe('First half, second half.');
  await expectText(page.locator('.step')).toMatch(/^Step 1\s+Model\s+Retried/);
});
