import { expect, test } from 'vitest';
import { searchServiceName } from '../../../src/tools/web/choose-service.ts';
import { endpoint } from '../../../src/tools/web/settings.ts';
import { webTools } from '../../../src/tools/web/web-tools.ts';

test.each([
  [{ SEARXNG_URL: 'http://searx.test', TAVILY_API_KEY: 't', BRAVE_API_KEY: 'b' }, 'searxng'],
  [{ SEARXNG_URL: ' ', TAVILY_API_KEY: 't', BRAVE_API_KEY: 'b' }, 'tavily'],
  [{ TAVILY_API_KEY: '""', BRAVE_API_KEY: 'b' }, 'brave'],
  [{ BRAVE_SEARCH_API_KEY: 'b' }, 'brave'],
  [{}, 'wikipedia'],
])('the settings %j choose %s', (env, name) => {
  expect(searchServiceName(env)).toBe(name);
});

test.each(['', '/', '/w', '/w/api.php', '/w/api.php/'])('a base URL may end in %j', (end) => {
  expect(endpoint({ BASE: `https://wiki.test${end}` }, 'BASE', '/w/api.php').href).toBe('https://wiki.test/w/api.php');
});

test.each([
  ['SEARXNG_URL', 'ada:hunter2@searx.test', 'must be a URL that starts with http:// or https://.'],
  ['TAVILY_API_KEY', 'hunter2\nmore', 'holds a line break or a character that is not ASCII. Set it again without.'],
  ['BRAVE_API_KEY', '“hunter2”', 'holds a line break or a character that is not ASCII. Set it again without.'],
])('a malformed %s is refused at once, and is not quoted', (name, value, message) => {
  expect(() => webTools({ env: { [name]: value } })).toThrow(
    expect.objectContaining({ message: `${name} ${message}` }),
  );
});
