import { readFile } from 'node:fs/promises';
import { build } from 'esbuild';

/** These are built into the page's script, so their licences must go with it. */
const BUNDLED = ['preact', 'eventsource-parser'];

const licences = await Promise.all(
  BUNDLED.map(async (name) => `${name}\n\n${await readFile(`node_modules/${name}/LICENSE`, 'utf8')}`),
);

await build({
  entryPoints: ['index.html', 'main.tsx', 'style.css'].map((file) => `src/http/page/${file}`),
  outdir: 'dist/page',
  loader: { '.html': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  footer: { js: `/*!\n${licences.join('\n')}*/` },
});
