import { CLERK } from './agent-file.ts';
import { startCli } from './cli.ts';
import type { Script } from './scripted-provider.ts';

/** `timebox serve` with the clerk, or with the agent that has this source. Its model's replies are scripted. */
export async function startServed(script: Script, env: NodeJS.ProcessEnv = {}, agent = CLERK) {
  const cli = await startCli(script);
  await cli.write('clerk.mjs', agent);
  const serve = (...flags: string[]) =>
    cli.startService(['serve', '--agent', 'clerk.mjs', ...cli.modelFlags, ...flags], { env });
  const server = await serve();

  async function api(path: string, body?: unknown, init: RequestInit = {}) {
    const headers = env.TIMEBOX_TOKEN ? { Authorization: `Bearer ${env.TIMEBOX_TOKEN}` } : undefined;
    const post = body !== undefined && { method: 'POST', body: typeof body === 'string' ? body : JSON.stringify(body) };
    const response = await fetch(`${server.url}/api${path}`, { headers, ...post, ...init });
    const text = await response.text();
    const isJson = response.headers.get('content-type')?.includes('json');
    return { code: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }
  return {
    ...cli,
    server,
    serve,
    api,
    statusOf: async (id: string) => (await api(`/runs/${encodeURIComponent(id)}`)).body,
  };
}
