// The first half of `prepare`. When another project installs a clone by its path, or `npm pack` packs it, npm builds the
// clone without installing its dependencies. This installs them, unless they are there already.
//
// Nothing that runs TypeScript is installed yet, so Node reads this file from stdin as JavaScript. It must have no types.
import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

const [wanted, installed] = ['package-lock.json', 'node_modules/.package-lock.json'].map((lockfile) =>
  existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, 'utf8')).packages : {},
);
const isUpToDate = Object.keys(wanted).every(
  (path) => path === '' || wanted[path].optional || wanted[path].version === installed[path]?.version,
);

if (!isUpToDate) {
  // The npm that runs this passes its own flags on, such as --global and --omit=dev, and these undo them.
  const inThisFolder = '--prefix . --global=false --location=project --include=dev --dry-run=false';
  // With scripts, the install would run `prepare` again. `npm pack` prints its file's name, so stdout is kept clear.
  execSync(`npm install ${inThisFolder} --ignore-scripts --no-save --no-audit --no-fund`, { stdio: ['ignore', 2, 2] });
}
