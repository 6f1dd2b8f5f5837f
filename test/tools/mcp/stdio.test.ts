import { afterEach, expect, test, vi } from 'vitest';
import { toolName } from '../../../src/tools/mcp/connect-mcp.ts';
import { call, connect, node, odd, official } from './servers.ts';

afterEach(() => void vi.useRealTimers().unstubAllEnvs());

test('text, images, resources and refusals of the official server reach the model', async () => {
  const { tools } = await connect({ all: official('everything') });
  expect(await call(tools['all__get-sum'], { a: 2, b: 3 })).toContain('is 5');
  expect(await call(tools['all__get-tiny-image'])).toContainEqual({
    type: 'image-data',
    mediaType: 'image/png',
    data: expect.stringMatching(/^iVBOR/),
  });
  expect(await call(tools['all__get-resource-reference'], { resourceType: 'Text' })).toMatch(/Resource demo:.*:\n./);
  expect(await call(tools['all__get-resource-links'], { count: 1 })).toMatch(/Link to .*: demo:/);
  expect(JSON.parse(await call(tools['all__get-structured-content'], { location: 'Chicago' }))).toHaveProperty(
    'humidity',
  );
  await expect(call(tools['all__get-sum'], { a: 'two' })).rejects.toThrow('validation');
  expect(tools).not.toHaveProperty('all__simulate-research-query');
});

test('structured content alone, no content, and what no provider takes all become text', async () => {
  const reply = (await connect({ odd: odd() })).tools.odd__reply;
  expect(await call(reply, { content: [], structuredContent: { a: 1 } })).toBe('{"a":1}');
  expect(await call(reply, { content: [] })).toBe('The tool gave no output.');
  expect(await call(reply, { content: [{ type: 'image', mimeType: 'image/tiff', data: 'AAAA' }] })).toBe(
    'The image (image/tiff, 3 bytes) cannot be shown.',
  );
});

test('a server sees only a minimal environment and its own, whose keys come back redacted', async () => {
  vi.stubEnv('WORKER_ONLY', 'yes');
  const env = { SHOP_TOKEN: 'shop-1234-abcd', DATABASE: 'pg://me:pass1234word@db', MODE: 'fast' };
  const { tools } = await connect({ all: { ...official('everything'), env } });
  const seen = JSON.parse(await call(tools['all__get-env']));
  expect(seen).toMatchObject({ SHOP_TOKEN: '[redacted]', DATABASE: 'pg://me:[redacted]@db', MODE: 'fast' });
  expect(
    Object.keys(seen).filter((name) => !(name in env) && !/^(HOME|LOGNAME|PATH|SHELL|TERM|USER|__CF.*)$/.test(name)),
  ).toEqual([]);
});

test('every page of tools is listed, under names that providers accept and that lead back', async () => {
  const { tools } = await connect({ odd: odd(), '1 odd': odd() });
  expect(Object.keys(tools)).toHaveLength(18);
  for (const name of Object.keys(tools)) expect(name).toMatch(/^[a-z][\w-]{0,63}$/);
  for (const name of ['a.b', 'a_b', `${'x'.repeat(69)}1`, `${'x'.repeat(69)}2`]) {
    expect(await call(tools[toolName('odd', name)])).toBe(name);
  }
  expect(await call(tools.odd__pid)).not.toBe(await call(tools[toolName('1 odd', 'pid')]));
});

test('pairs of names that join to the same text stay apart', () => {
  expect(toolName('a__b', 'c')).not.toBe(toolName('a', 'b__c'));
  expect(toolName('a_', 'b')).not.toBe(toolName('a', '_b'));
});

test.each([80_000, 2 ** 31, Infinity])('a call with %d ms left outlasts 70 s of skipped time', async (ms) => {
  const { tools } = await connect({ odd: odd() });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  let hanging!: Promise<string>;
  await new Promise<void>((reportProgress) => {
    hanging = call(tools.odd__hang, {}, { callRemainingMs: () => ms, reportProgress });
  });
  vi.advanceTimersByTime(70_000);
  vi.useRealTimers();
  await call(tools.odd__release);
  expect(await hanging).toBe('released');
});

test('an abort rejects with its reason and cancels the call at the server', async () => {
  const { tools, log } = await connect({ odd: odd() });
  const controller = new AbortController();
  const reason = new Error('Time is up.');
  const context = { abortSignal: controller.signal, reportProgress: () => controller.abort(reason) };
  await expect(call(tools.odd__hang, {}, context)).rejects.toBe(reason);
  await expect.poll(() => log, { timeout: 60_000 }).toContain('odd: cancelled');
});

test('a server that died fails its call, and is started once for the next ones, but not after closing', async () => {
  const { tools, close } = await connect({ odd: odd() });
  const before = await call(tools.odd__pid);
  await expect(call(tools.odd__die)).rejects.toThrow(/may have taken effect: it exited with code 7.*out of memory/);
  const [first, second] = await Promise.all([call(tools.odd__pid), call(tools.odd__pid)]);
  expect(first).not.toBe(before);
  expect(second).toBe(first);
  await close();
  await expect(call(tools.odd__pid)).rejects.toThrow('is closed');
});

test.each([
  [{ command: 'no-such-program' }, 'the command "no-such-program" was not found. Install it'],
  [{ command: 'no-such-program -y' }, 'Put its arguments in "args"'],
  [{ ...node(), cwd: '/no/such/folder' }, '"/no/such/folder" does not exist'],
  [node('-e', 'throw new Error("No " + "database")'), 'Error: No database'],
  [
    node(
      '-e',
      'console.error("\\x1b[31mBad\\n" + process.argv[2]); process.exit(3)',
      '--',
      '--api-key',
      'arg-1234-abcd',
    ),
    'it exited with code 3. Its last output: Bad | [redacted]',
  ],
])('a server that will not start gets one line (%#)', async (server, reason) => {
  const error = await connect({ bad: server }).catch((error) => error);
  expect(error.message).toMatch(/^The MCP server "bad" did not start: .*$/);
  expect(error.message).toContain(reason);
});
