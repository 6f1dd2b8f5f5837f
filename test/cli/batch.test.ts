import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import papa from 'papaparse';
import { expect, test } from 'vitest';
import { gate } from '../runs/scripted-run.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';
import type { ScriptedRequest, Turn } from '../support/scripted-provider.ts';

const promptOf = ({ messages }: ScriptedRequest) => messages.find(({ role }) => role === 'user')!.text;
const linesOf = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

/** The command, with an agent whose scripted model answers "a" with "A" unless `script` gives another turn. */
async function startBatchCli(questions: string, script: (prompt: string) => Turn | undefined = () => undefined) {
  const cli = await startCli((request) => script(promptOf(request)) ?? { text: promptOf(request).toUpperCase() });
  await cli.write('plain.mjs', "export default { name: 'plain' };");
  await cli.write('q.txt', questions);
  return {
    ...cli,
    command: ['batch', 'q.txt', '--agent', 'plain.mjs', '--budget', '1h', ...cli.modelFlags],
    asked: () => cli.provider.requests.map(promptOf),
    read: (name: string) => readFile(join(cli.directory, name), 'utf8').catch(() => ''),
  };
}

test('after kill -9 the same command takes over the runs in flight, and its file has each row once', async () => {
  let isHeld = true;
  const cli = await startBatchCli('a\nb\nc\nd\ne\n', (prompt) =>
    isHeld && prompt > 'b' ? { silent: true } : undefined,
  );
  const command = [...cli.command, '--concurrency', '2', '--out', 'out.csv', '--fresh'];
  const rows = async () => papa.parse<any>(await cli.read('out.csv'), { header: true, skipEmptyLines: true }).data;
  const first = cli.start(command);
  await cli.provider.waitForRequest(4);
  await expect.poll(rows, PATIENTLY).toHaveLength(2);
  first.child.kill('SIGKILL');
  const [, id] = /^Batch (\S+) started/m.exec((await first.ended).stderr)!;

  isHeld = false;
  const { code, stdout, stderr } = await cli.run(command);
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
  expect(stderr).toMatch(/is carried on: 5 inputs, 2 of them done.*\[5\/5\] Line \d: answered.*5 answered/s);
  expect((await rows()).map(({ line, output }) => line + output)).toEqual(['1A', '2B', '3C', '4D', '5E']);
  expect(cli.asked().sort().join('')).toBe('abccdde');
  const listed = JSON.parse((await cli.run(['list', '--label', `batch=${id}`, '--json'])).stdout);
  expect(listed).toHaveLength(5);
});

test('a batch that is over prints its results again, --retry runs what failed, and an edited file is a new batch', async () => {
  let isDown = true;
  const cli = await startBatchCli('a\nb\n', (prompt) => {
    if (prompt === 'a') return { text: 'A\u001b[2J' };
    return isDown ? { status: 400, error: { type: 'invalid_request_error', message: 'Down.' } } : undefined;
  });
  const command = [...cli.command, '--concurrency', '1'];
  const first = await cli.run(command);
  expect(first).toMatchObject({ code: 1, stderr: expect.stringContaining('add --retry') });
  expect(first.stdout).toMatch(/^--- 1: a\nA\\u001b\[2J\n\n--- 2: b\n\(no answer, llm_error: .*Down\..*\)\n\n$/);

  isDown = false;
  const again = await cli.run([...command, '--out', 'out.jsonl']);
  expect(again).toMatchObject({ code: 1, stderr: expect.stringMatching(/is over.*add --fresh/) });
  expect(linesOf(await cli.read('out.jsonl'))).toMatchObject([{ output: 'A\u001b[2J' }, { reason: 'llm_error' }]);
  const retried = await cli.run([...command, '--retry', '--json']);
  expect(retried.code).toBe(0);
  expect(linesOf(retried.stdout).map(({ kind }) => kind)).toEqual(['answer', 'answer']);
  expect(cli.asked().join('')).toBe('abb');

  await cli.write('q.txt', 'c\n');
  expect(await cli.run(command)).toMatchObject({ code: 0, stdout: '--- 1: c\nC\n\n' });
});

test('the first Ctrl-C lets the runs in flight end, the second cancels them, and the same command goes on', async () => {
  const { open, opened } = gate();
  let isHeld = true;
  const cli = await startBatchCli('a\nb\nc\n', (prompt) => {
    if (prompt === 'a') return { text: 'A', hold: opened };
    return isHeld ? { silent: true } : undefined;
  });
  const command = [...cli.command, '--concurrency', '2', '--out', 'out.jsonl'];
  const { child, output, ended } = cli.start(command);
  await cli.provider.waitForRequest(2);
  child.kill('SIGINT');
  await expect.poll(() => output.stderr, PATIENTLY).toContain('Starting no more');
  open();
  await expect.poll(() => output.stderr, PATIENTLY).toContain('Line 1: answered');
  child.kill('SIGINT');
  expect(await ended).toMatchObject({ code: 130, stderr: expect.stringContaining('same command') });
  expect(linesOf(await cli.read('out.jsonl')).map(({ reason }) => reason)).toEqual([null, 'cancelled', 'stopped']);

  isHeld = false;
  expect(await cli.run(command)).toMatchObject({ code: 0 });
  expect(linesOf(await cli.read('out.jsonl')).map(({ output }) => output)).toEqual(['A', 'B', 'C']);
  expect(cli.asked().sort().join('')).toBe('abbc');
});

test('a batch that its deadline cuts exits with 124, and one of its runs can be resumed with no flags', async () => {
  let isHeld = true;
  const cli = await startBatchCli('a\n', () => (isHeld ? { silent: true } : undefined));
  const { code, stdout } = await cli.run([...cli.command, '--budget', '4s', '--json']);
  const [{ runId, reason }] = linesOf(stdout);
  expect({ code, reason }).toEqual({ code: 124, reason: 'max_wall_clock_exceeded' });
  isHeld = false;
  expect(await cli.run(['resume', runId])).toMatchObject({ code: 0, stdout: 'A\n' });
});

test('bad usage is refused before anything is asked, and the questions are never overwritten', async () => {
  const cli = await startBatchCli('a\n');
  await cli.write('q.csv', 'prompt\na\n');
  const refusals: [string[], RegExp][] = [
    [['absent.csv'], /no such file/],
    [['q.csv', '--out', './q.csv'], /names the file of questions/],
    [['q.csv', '--out', 'out.xlsx'], /must end in .csv or .jsonl/],
    [['q.csv', '--concurrency', '0'], /whole number/],
    [['q.csv', '--budget', '5'], /no unit/],
  ];
  for (const [args, cause] of refusals) {
    expect(await cli.run(['batch', ...args, ...cli.modelFlags])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(cause),
    });
  }
  expect(cli.asked()).toEqual([]);
});
