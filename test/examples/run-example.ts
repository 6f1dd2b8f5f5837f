import { execFile, spawn } from 'node:child_process';
import { promisify } from 'node:util';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { SCRIPTED_KEY, type ScriptedProvider } from '../support/scripted-provider.ts';

interface Setting {
  provider?: ScriptedProvider;
  address?: string;
  env?: Record<string, string>;
}

/** Runs one of `examples/` in a home of its own, with OpenAI's provider aimed at a scripted one. */
export async function runExample(name: string, { signal, ...setting }: Setting & { signal: AbortSignal }) {
  return promisify(execFile)(process.execPath, commandFor(name), { env: await environmentOf(setting), signal });
}

/** The same for one that the test reads from as it runs, and must end. */
export async function startExample(name: string, setting: Setting) {
  const env = await environmentOf(setting);
  return spawn(process.execPath, commandFor(name), { env, stdio: ['ignore', 'pipe', 'inherit'] });
}

function commandFor(name: string) {
  return ['node_modules/jiti/lib/jiti-cli.mjs', `examples/${name}.ts`];
}

async function environmentOf({ provider, address = '', env }: Setting) {
  return {
    ...process.env,
    TEMPORAL_ADDRESS: address,
    TIMEBOX_HOME: await temporaryDirectory(),
    TIMEBOX_STORE: '',
    OPENAI_BASE_URL: provider?.url,
    OPENAI_API_KEY: SCRIPTED_KEY,
    ...env,
  };
}
