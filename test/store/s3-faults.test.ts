import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { defineAgent, s3Store, TimeboxClient, TimeboxError, type Store } from '../../src/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { callTo, toolOf } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { s3Environment } from '../support/seaweed.ts';
import { startScriptedS3, type Fault } from './scripted-s3.ts';

const LOCATION = 's3://records/team';
const TEXT = 'Some bytes.';
const BYTES = Buffer.from(TEXT);
const CONFLICT = { status: 409, code: 'ConditionalRequestConflict' };
const SLOW_DOWN = { status: 503, code: 'SlowDown' };
const EXPIRED = { status: 400, code: 'ExpiredToken' };
const NO_KEYS = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };

const textAt = async (store: Store, key: string) => Buffer.from((await store.get(key))!).toString();

afterEach(() => void vi.unstubAllEnvs());

/** A store on a scripted server. The SDK sees none of the developer's own settings or files. */
async function setUp(env: NodeJS.ProcessEnv = {}) {
  const [s3, directory] = await Promise.all([startScriptedS3(), temporaryDirectory()]);
  const files = { AWS_SHARED_CREDENTIALS_FILE: join(directory, 'keys'), AWS_CONFIG_FILE: join(directory, 'config') };
  for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) vi.stubEnv(name, undefined);
  for (const [name, value] of Object.entries({ ...s3Environment(s3.port), ...files, ...env })) vi.stubEnv(name, value);
  const writeKeys = (id: string) =>
    writeFile(files.AWS_SHARED_CREDENTIALS_FILE, `[default]\naws_access_key_id=${id}\naws_secret_access_key=secret\n`);
  return { s3, store: s3Store(LOCATION), directory, writeKeys };
}

/** A run tries again after any error but a `TimeboxError`. */
async function expectOutage(request: Promise<unknown>, message: RegExp) {
  await expect(request).rejects.toThrow(message);
  await expect(request).rejects.not.toBeInstanceOf(TimeboxError);
}

describe('a conditional write', () => {
  test.each([2, 5])('is repeated after %i conflicts', async (count) => {
    const { s3, store } = await setUp();
    s3.failNext(...Array<Fault>(count).fill(CONFLICT));
    expect(await store.create('key', BYTES)).toBe(true);
    expect(await textAt(store, 'key')).toBe(TEXT);
  });

  test('loses to the write that it conflicted with', async () => {
    const { s3, store } = await setUp();
    await s3Store(LOCATION).create('key', BYTES);
    s3.failNext(CONFLICT, { status: 409, code: 'OperationAborted' });
    expect(await store.create('key', BYTES)).toBe(false);
  });

  test('that meets only conflicts is an outage', async () => {
    const { s3, store } = await setUp();
    s3.script(() => CONFLICT);
    await expectOutage(store.create('key', BYTES), /ConditionalRequestConflict/);
  });

  test.each<Fault[]>([['lose reply'], ['lose reply', CONFLICT], ['lose reply', EXPIRED]])(
    'knows its own object after a lost reply (%#)',
    async (...faults) => {
      const { s3, store } = await setUp();
      s3.failNext(...faults);
      expect(await store.create('key', BYTES)).toBe(true);
      expect(await store.create('key', BYTES)).toBe(false);
    },
  );

  test.each(['drop', 'lose reply'] as const)(
    "does not take another writer's equal bytes for its own (%s)",
    async (fault) => {
      const { s3, store } = await setUp();
      await s3Store(LOCATION).create('key', BYTES);
      s3.failNext(fault);
      expect(await store.create('key', BYTES)).toBe(false);
    },
  );

  test('has one winner among writers of equal bytes who all lose a reply', async () => {
    const { s3, store } = await setUp();
    s3.failNext('lose reply', 'lose reply');
    const wrote = await Promise.all([store, store, s3Store(LOCATION)].map((writer) => writer.create('key', BYTES)));
    expect(wrote.filter(Boolean)).toHaveLength(1);
  });

  test('that failed after it was stored wins once when it is made again, and only with the same bytes', async () => {
    const { s3, store } = await setUp();
    s3.script(() => 'lose reply');
    await expectOutage(store.create('key', BYTES), /Cannot use the store/);
    s3.failNext();
    expect(await store.create('key', Buffer.from('Other bytes.'))).toBe(false);
    expect(await Promise.all([store.create('key', BYTES), store.create('key', BYTES)])).toEqual([true, false]);
  });

  test('writes if the object that refused it has been removed since', async () => {
    const { s3, store } = await setUp();
    await store.create('key', Buffer.from('Old.'));
    s3.script(({ method }) => {
      if (method === 'HEAD') s3.objects.clear();
      return undefined;
    });
    expect(await store.create('key', BYTES)).toBe(true);
    expect(await textAt(store, 'key')).toBe(TEXT);
  });
});

describe('a fault', () => {
  test('SlowDown is waited out, and is an outage if it lasts', async () => {
    const { s3, store } = await setUp();
    s3.failNext(SLOW_DOWN, SLOW_DOWN);
    expect(await store.create('key', BYTES)).toBe(true);
    s3.script(() => SLOW_DOWN);
    await Promise.all(
      [store.get('key'), store.create('new', BYTES), store.put('key', BYTES), store.list('a'), store.remove('a')].map(
        (request) => expectOutage(request, /SlowDown/),
      ),
    );
  });

  test('a body that breaks off is read again, and is never given in part', async () => {
    const { s3, store } = await setUp();
    await store.put('a/key', BYTES);
    s3.failNext('break body', 'break body');
    expect(await textAt(store, 'a/key')).toBe(TEXT);
    s3.failNext('break body');
    expect(await store.list('a')).toEqual(['key']);
    s3.script(() => 'break body');
    await expectOutage(store.get('a/key'), /Cannot use the store/);
  });

  test("a proxy's bare 404 is not taken for a missing key", async () => {
    const { s3, store } = await setUp();
    s3.failNext({ status: 404 });
    await expectOutage(store.get('key'), /404/);
  });

  test.each([
    [403, 'AccessDenied'],
    [403, 'AllAccessDisabled'],
    [403, 'InvalidAccessKeyId'],
    [400, 'InvalidToken'],
    [400, 'InvalidBucketName'],
    [400, 'KeyTooLongError'],
    [404, 'NoSuchBucket'],
    [501, 'NotImplemented'],
  ])('%i %s is final', async (status, code) => {
    const { s3, store } = await setUp();
    s3.script(() => ({ status, code }));
    const refused = { code: 'store_error', message: expect.stringContaining(`(${code})`) };
    await expect(store.create('key', BYTES)).rejects.toMatchObject(refused);
  });
});

describe('credentials', () => {
  test.each([EXPIRED, { status: 400, code: 'TokenRefreshRequired' }, { status: 403, code: 'InvalidAccessKeyId' }])(
    'are read again from their file after $code',
    async (refusal) => {
      const { s3, store, writeKeys } = await setUp(NO_KEYS);
      await writeKeys('old');
      await store.put('key', BYTES);
      await writeKeys('new');
      s3.script(({ keyId }) => (keyId === 'old' ? refusal : undefined));
      expect(await Promise.all([textAt(store, 'key'), textAt(store, 'key')])).toEqual([TEXT, TEXT]);
    },
  );

  test('are asked for again from their program when they expire before their time', async () => {
    const { s3, store, directory } = await setUp(NO_KEYS);
    const keys = { Version: 1, SecretAccessKey: 'secret', SessionToken: 'token', Expiration: '2999-01-01T00:00:00Z' };
    const issue = (AccessKeyId: string) =>
      writeFile(join(directory, 'issued'), JSON.stringify({ ...keys, AccessKeyId }));
    await writeFile(join(directory, 'config'), `[default]\ncredential_process = cat "${join(directory, 'issued')}"\n`);
    await issue('old');
    await store.put('key', BYTES);
    await issue('new');
    s3.script(({ keyId }) => (keyId === 'old' ? EXPIRED : undefined));
    expect(await textAt(store, 'key')).toBe(TEXT);
  });

  test('that stay expired are an outage that names its fix', async () => {
    const { s3, store } = await setUp({ AWS_SESSION_TOKEN: 'expired-session-token' });
    s3.script(() => EXPIRED);
    await expectOutage(store.get('key'), /ExpiredToken.*Renew the credentials/);
    expect(s3.requests).toHaveLength(2);
  });

  test('that are missing are an outage that names its fix, and that ends when they appear', async () => {
    const { s3, store, writeKeys } = await setUp(NO_KEYS);
    await expectOutage(store.get('key'), /Set AWS_ACCESS_KEY_ID/);
    expect(s3.requests).toEqual([]);
    await writeKeys('new');
    expect(await store.get('key')).toBeUndefined();
  });
});

describe('a listing of several pages', () => {
  async function setUpFolder() {
    const { s3, store } = await setUp();
    for (const key of ['a/1', 'a/2/x', 'a/2/y', 'a/3', 'a/4/x', 'a/5', 'b/1']) await store.put(key, BYTES);
    return { s3, store };
  }

  test('is whole, though a page is empty and another is refused at first', async () => {
    const { s3, store } = await setUpFolder();
    s3.failNext(undefined, 'empty page', SLOW_DOWN, undefined, EXPIRED);
    expect((await store.list('a')).sort()).toEqual(['1', '2', '3', '4', '5']);
    await store.remove('a');
    expect([...s3.objects.keys()]).toEqual(['team/b/1']);
  });

  test('fails if it cannot be read to its end', async () => {
    const { s3, store } = await setUpFolder();
    s3.failNext(undefined, 'no token');
    await expectOutage(store.list('a'), /listing/);
  });
});

test('a run completes, and runs its tool once, though every other write loses its reply', async () => {
  const [{ s3, store }, harness] = await Promise.all([setUp(), startHarness()]);
  const provider = await startScriptedProvider([callTo('work'), { text: 'Done.' }]);
  onTestFinished(() => provider.close());
  let writes = 0;
  s3.script(({ method }) => (method === 'PUT' && writes++ % 2 === 0 ? 'lose reply' : undefined));
  const work = vi.fn(() => 'Worked.');
  await harness.startWorker([defineAgent({ name: 'a', model: provider.model(), tools: { work: toolOf(work) } })], {
    store,
  });
  const run = await new TimeboxClient({ ...harness, store }).start('a', { prompt: 'Go.', budget: '10m' });
  expect(await run.output()).toBe('Done.');
  expect(work).toHaveBeenCalledOnce();
});
