import { join } from 'node:path';
import { expect, test } from 'vitest';
import { directoryStore, type RunStatus } from '../../src/index.ts';
import { startCli } from '../support/cli.ts';
import { recordAsReleased } from '../support/made-up-runs.ts';
import { startServed } from '../support/served.ts';

const idsOf = (statuses: RunStatus[]) => statuses.map(({ runId }) => runId);

test('the command filters and pages, and shows a question as one line of text', async () => {
  const cli = await startCli();
  const store = directoryStore(join(cli.home, 'records'));
  const prompt = `Which \u001b[2Jferry\r\n\u202eleaves? ${'Say. '.repeat(50)}`;
  for (const n of [1, 2, 3]) {
    const labels = { batch: cli.id, n: `a=${n}` };
    await recordAsReleased(store, { runId: `run ${n}`, startedAt: Date.now() - n * 3_600_000, prompt, labels });
  }
  const list = (...flags: string[]) => cli.run(['list', '--label', `batch=${cli.id}`, ...flags]);

  const first = await list('--limit', '2', '--search', 'FERRY', '--status', 'failed,completed');
  expect(first.stdout.trimEnd().split('\n')).toEqual([
    expect.stringMatching(/^RUN .* QUESTION$/),
    expect.stringMatching(/^run 1 +clerk .* completed +Which \\u001b\[2Jferry leaves\? Say\..*…$/),
    expect.stringMatching(/^run 2 /),
  ]);
  const [, cursor] = /--after '(.+)'/.exec(first.stderr)!;
  await cli.run(['rm', 'run 2']);
  const next = await list('--after', cursor!, '--json');
  expect([idsOf(JSON.parse(next.stdout)), next.stderr]).toEqual([['run 3'], '']);

  expect(idsOf(JSON.parse((await list('--since', '2h', '--all', '--json')).stdout))).toEqual(['run 1']);
  expect(await list('--label', 'n=a=9')).toMatchObject({ code: 0, stdout: '', stderr: 'No run matches.\n' });
  expect((await cli.run(['status', 'run 1'])).stdout).toMatch(/^question +Which .*\nlabel +batch=.*\nlabel +n=a=1$/m);
});

test.for([
  [['--label', 'team'], 'key=value'],
  [['--label', 'a=1', '--label', 'a=2'], 'given twice'],
  [['--since', '90'], 'a time ago like 2h'],
  [['--limit', '0'], '--all'],
] as const)('list %j is a usage error that names the fix', async ([flags, fix]) => {
  const cli = await startCli();
  expect(await cli.run(['list', ...flags])).toMatchObject({ code: 2, stderr: expect.stringContaining(fix) });
});

test('the API labels runs, filters them, and links each page to the next', async () => {
  const { api, id } = await startServed(() => ({ text: 'Done.' }));
  for (const n of [1, 2, 3]) {
    const run = { id: `${id} ü&${n}`, prompt: `Question ${n}.`, labels: { batch: id, n: `${n}` } };
    expect(await api('/runs', run)).toMatchObject({ code: 201, body: { labels: run.labels, prompt: run.prompt } });
    await api(`/runs/${encodeURIComponent(run.id)}/events`);
  }

  const first = await api(`/runs?label=batch=${id}&since=1h&agent=clerk&search=question&limit=2`);
  const next = await api(/^<\/api(.+)>; rel="next"$/.exec(first.headers.get('link')!)![1]!);
  expect(idsOf([...first.body, ...next.body])).toEqual([3, 2, 1].map((n) => `${id} ü&${n}`));
  expect(next.headers.get('link')).toBeNull();
  expect((await api(`/runs?label=batch=${id}&label=n=2&status=failed&status=completed`)).body).toHaveLength(1);

  const refusals = [
    api('/runs?status=done'),
    api('/runs?label=n'),
    api('/runs', { prompt: 'Go.', labels: { '': 'a' } }),
  ];
  for (const refusal of await Promise.all(refusals)) {
    expect(refusal).toMatchObject({ code: 400, body: { error: { code: 'invalid_input' } } });
  }
});
