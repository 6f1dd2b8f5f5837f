import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type { Hono } from 'hono';

const require = createRequire(import.meta.url);

const FILES = [
  { path: '/', type: 'text/html', file: 'index.html' },
  { path: '/page/style.css', type: 'text/css', file: 'style.css' },
  { path: '/page/main.js', type: 'text/javascript', file: 'main.js' },
];

/** The page's files hold no data, so they need no token. */
export function addPage(app: Hono): void {
  for (const { path, type, file } of FILES) {
    const headers = { 'Content-Type': `${type}; charset=utf-8` };
    app.get(path, async (context) =>
      context.body(await readFile(require.resolve(`#dist/page/${file}`), 'utf8'), 200, headers),
    );
  }
}
