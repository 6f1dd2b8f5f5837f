import { afterEach, expect, test, vi } from 'vitest';
import { redact, redactBytes, redactJson } from '../../src/models/redact.ts';
import { attempt, customModel, serve } from './attempt.ts';

afterEach(() => vi.unstubAllEnvs());

test.each(['SOME_API_KEY', 'GH_TOKEN', 'AWS_SECRET_ACCESS_KEY', 'PGPASSWORD', 'CLIENT_SECRET', 'API_KEY_2'])(
  'the value of %s is removed wherever it occurs',
  (name) => {
    vi.stubEnv(name, 'a1b2c3d4e5\n');
    expect(redact('xa1b2c3d4e5 and a1b2c3d4e5.')).toBe('x[redacted] and [redacted].');
  },
);

test.each([
  ['OPENAI_API_KEY', 'ollama'],
  ['OPENAI_API_KEY', 'sk-no-key-required'],
  ['USE_TOKEN', 'true'],
  ['SORT_KEY', 'created_at'],
  ['MAX_TOKEN', '100000000'],
  ['TOKENIZER_NAME', 'cl100k_base'],
  ['SSH_KEY', '/home/someone/.ssh/id_ed25519'],
])('%s=%s is not a secret', (name, value) => {
  vi.stubEnv(name, value);
  expect(redact(`It is ${value}.`)).toBe(`It is ${value}.`);
});

test('a secret is removed when escaped for JSON or a URL, and whole when it contains another', () => {
  const secret = 'a1b2c3d4/"e5+';
  vi.stubEnv('SHORT_KEY', 'a1b2c3d4');
  vi.stubEnv('LONG_KEY', secret);
  expect(redact(`${JSON.stringify(secret)} ${encodeURIComponent(secret)}`)).toBe('"[redacted]" [redacted]');
});

test('only the password of a connection URL is removed', () => {
  vi.stubEnv('DATABASE_URL', 'postgres://app:hunter2hunter2@db/main');
  expect(redact('postgres://app:hunter2hunter2@db/main')).toBe('postgres://app:[redacted]@db/main');
});

test("credentials in a model request's headers and URL are removed, and nothing else of it", async () => {
  const provider = await serve([{ text: 'Hi.' }]);
  const model = customModel(async () => {
    const headers = { 'x-api-key': 'header-0123456789', 'x-request-id': 'request-0123456789' };
    const url = `${provider.url}/chat/completions?key=query-0123456789`;
    await fetch(url, { method: 'POST', headers, body: '{"messages":[]}' });
    throw new Error('Stop');
  });
  await attempt(model);
  expect(redact('header-0123456789 query-0123456789 request-0123456789')).toBe(
    '[redacted] [redacted] request-0123456789',
  );
});

test('megabytes of ordinary text pass through unchanged', () => {
  vi.stubEnv('SOME_API_KEY', 'a1b2c3d4e5');
  const text = 'The key is a token of a1b2c3d4 😀. '.repeat(200_000);
  expect(redact(`${text}a1b2c3d4e5`) === `${text}[redacted]`).toBe(true);
});

// In two halves, so that no scanner takes this file for a leak.
const STRIPE_KEY = `sk_live_${'4eC39HqLyjWDarjtT1zdp7dc'}`;

function redacted(text: string, environment: Record<string, string> = {}) {
  for (const [name, value] of Object.entries(environment)) vi.stubEnv(name, value);
  const sources = new Set<string>();
  return { text: redact(text, (source) => sources.add(source)), sources: [...sources] };
}

test.each([
  ['SORT_KEY', 'created_at_descending'],
  ['S3_OBJECT_KEY', 'reports/2026/summary'],
  ['S3_OBJECT_KEY', 'uploads/9f8e7d6c5b4a.bin'],
  ['ORDER_KEY', 'createdAtDescending'],
  ['CACHE_KEY', 'user:1234:profile:v2'],
  ['REPORT_KEY', 'exports/2026-12-27/Q4-summary.csv'],
  ['FEATURE_KEY', 'ENABLE_NEW_CHECKOUT'],
  ['STRIPE_PUBLISHABLE_KEY', 'pk_live_51Hx9aB3cD5eF7gH'],
  ['OLDPWD', '/srv/app2/current'],
  ['SKIP_PASSWORD', 'true'],
])('%s=%s is left alone, also beside its name', (name, value) => {
  const text = `${name}=${value} and ${value}.`;
  expect(redacted(text, { [name]: value })).toEqual({ text, sources: [] });
});

test.each([
  ['MYSQL_PWD', 'Tr0ub4dor&3', 'Tr0ub4dor&3'],
  ['MYSQL_PWD', 'correcthorse', 'correcthorse'],
  ['SMTP_PASS', 'correct horse battery', 'correct horse battery'],
  ['BILLING', STRIPE_KEY, STRIPE_KEY],
  ['STRIPE_SK', 'sk_live_a1b2c3', 'sk_live_a1b2c3'],
  ['MAPS_KEY', 'deadbeefcafe1234', 'deadbeefcafe1234'],
  ['MAPS_KEY', 'QwErTyUiOpAsDfGhJkLz', 'QwErTyUiOpAsDfGhJkLz'],
  ['SIGNING_KEY', 'several-plain-words-here', 'several-plain-words-here'],
  ['DB', 'Server=db;User Id=sa;Password=Zx9!kQ2#vv;Encrypt=true', 'Zx9!kQ2#vv'],
  ['DB', 'Driver={SQL};UID=sa;PWD={Zx9;kQ2vv}', 'Zx9;kQ2vv'],
  ['DB', 'host=db user=app password=Zx9kQ2vv sslmode=require', 'Zx9kQ2vv'],
  ['DB', 'jdbc:postgresql://db/app?user=app&password=Zx9kQ2vv&ssl=true', 'Zx9kQ2vv'],
  ['DB', 'redis://:Zx9%40kQ2vv@cache:6379', 'Zx9@kQ2vv'],
])('the secret in %s=%s is removed from prose, and its variable is named', (name, value, secret) => {
  expect(redacted(`It is ${secret}.`, { [name]: value })).toEqual({ text: 'It is [redacted].', sources: [name] });
});

test('a password that is a word is removed only where it stands as a password', () => {
  const environment = { DATABASE_URL: 'postgres://app:postgres16@db/app', MYSQL_PWD: 'root' };
  const prose = 'Use the postgres16 image, docker.io/library:postgres16, as root. password=rooted';
  expect(redacted(prose, environment)).toEqual({ text: prose, sources: [] });
  expect(redacted('postgres://app:postgres16@db/app {"password": "postgres16"} MYSQL_PWD=root')).toEqual({
    text: 'postgres://app:[redacted]@db/app {"password": "[redacted]"} MYSQL_PWD=[redacted]',
    sources: ['DATABASE_URL', 'MYSQL_PWD'],
  });
  expect(redactJson({ image: 'postgres16', password: 'postgres16', user: 'root', MYSQL_PWD: 'root' })).toEqual({
    image: 'postgres16',
    password: '[redacted]',
    user: 'root',
    MYSQL_PWD: '[redacted]',
  });
});

test.each([
  [`key\\n${STRIPE_KEY}"`, 'key\\n[redacted]"', 'a Stripe key'],
  [`token ghp_${'aB3d'.repeat(9)}.`, 'token [redacted].', 'a GitHub token'],
  [`?key=AIza${'aB3-d'.repeat(7)}&q=1`, '?key=[redacted]&q=1', 'a Google key'],
  [`-----BEGIN ${'PRIVATE'} KEY-----\n${'aB3+'.repeat(40)}\n-----END PRIVATE KEY-----`, '[redacted]', 'a private key'],
  ['amqp://ada:n0t@known@mq/a', 'amqp://ada:[redacted]@mq/a', 'a password in a URL'],
  ['Server=db;Password=two words;Port=1', 'Server=db;Password=[redacted];Port=1', 'a password in a connection string'],
  ['Uid=a; Pwd=x1 works.', 'Uid=a; Pwd=[redacted] works.', 'a password in a connection string'],
])('in %s, a secret that no variable holds is known by its form', (given, text, kind) => {
  expect(redacted(given)).toEqual({ text, sources: [kind] });
  expect(redacted(text).sources).toEqual([]);
});

test.each([
  'AKIAIOSFODNN7EXAMPLE and sk_test_xxxxxxxxxxxxxxxx',
  'task_live_0123456789abcdef',
  'postgres://user:password@host, postgres://app:${DB_PASSWORD}@db and postgres://postgres:postgres@db',
  'https://example.com:8443?to=ada@example.com',
  'Server=db;Password=<your password>;',
  'a=1;password=form.value;send(password);',
])('%s holds no secret', (text) => {
  expect(redacted(text)).toEqual({ text, sources: [] });
});

test('TIMEBOX_SECRETS adds variables and values, whatever they look like', () => {
  const environment = { TIMEBOX_SECRETS: 'DOOR, K7Q2ZP,open sesame,', DOOR: 'tulip' };
  expect(redacted('DOOR: tulip, K7Q2ZP, open sesame', environment)).toEqual({
    text: 'DOOR: [redacted], [redacted], [redacted]',
    sources: ['a value in TIMEBOX_SECRETS', 'DOOR'],
  });
});

test('TIMEBOX_NOT_SECRETS exempts variables and values', () => {
  const url = 'postgres://app:Zx9kQ2vv@db/app';
  const text = `page-0123456789 ${url} ${STRIPE_KEY}`;
  const TIMEBOX_NOT_SECRETS = `PAGE_TOKEN,TEST_DB,${STRIPE_KEY}`;
  expect(redacted(text, { TIMEBOX_NOT_SECRETS, PAGE_TOKEN: 'page-0123456789', TEST_DB: url }).text).toBe(text);
});

test("no setting exempts a provider's key", async () => {
  const provider = await serve([{ text: 'Hi.' }]);
  await attempt(
    customModel(async () => {
      const headers = { authorization: 'Bearer sent-0123456789' };
      await fetch(`${provider.url}/chat/completions`, { method: 'POST', headers, body: '{"messages":[]}' });
      throw new Error('Stop');
    }),
  );
  const environment = { TIMEBOX_NOT_SECRETS: 'sent-0123456789,GEMINI_API_KEY', GEMINI_API_KEY: 'unsent-987654321' };
  expect(redacted('sent-0123456789 unsent-987654321', environment).text).toBe('[redacted] [redacted]');
});

test('a secret that is not ASCII is removed from bytes', () => {
  vi.stubEnv('DB_PASSWORD', 'grüße-0123456');
  expect(Buffer.from(redactBytes(Buffer.from('é grüße-0123456'))).toString()).toBe('é [redacted]');
});
