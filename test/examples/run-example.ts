import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { SCRIPTED_KEY, type ScriptedProvider } from '../support/scripted-provider.ts';

/** Runs one of `examples/` in a home of its own, with OpenAI's provider aimed at a scripted one. */
export async function runExample(
  name: string,
  options: { signal: AbortSignal; provider?: ScriptedProvider; address?: string },
) {
  const env = {
    ...process.env,
    TEMPORAL_ADDRESS: options.address ?? '',
    TIMEBOX_HOME: await temporaryDirectory(),
    TIMEBOX_STORE: '',
    OPENAI_BASE_URL: options.provider?.url,
    OPENAI_API_KEY: SCRIPTED_KEY,
  };
  const command = ['node_modules/jiti/lib/jiti-cli.mjs', `examples/${name}.ts`];
  return promisify(execFile)(process.execPath, command, { env, signal: options.signal });
}
