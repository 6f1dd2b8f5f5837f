// Prints all that can be read of every run in the home, and of its children.
import { startTimebox, type RunEvent, type RunStatus } from 'timebox-agent';

export interface Reading {
  list: RunStatus<unknown>[];
  runs: Record<string, Awaited<ReturnType<typeof read>>>;
}

async function read(id: string) {
  const run = timebox.get(id);
  const status = await run.status();
  const events: RunEvent[] = [];
  if (status.status !== 'running') for await (const event of run.events()) events.push(event);
  const artifacts: Record<string, string> = {};
  for (const name of await run.artifacts()) artifacts[name] = new TextDecoder().decode(await run.readArtifact(name));
  return { status, events, artifacts, transcript: await run.transcript(), hooks: await run.hooks() };
}

async function readTree(id: string): Promise<void> {
  const { status } = (runs[id] = await read(id));
  await Promise.all(status.toolCalls.flatMap(({ runId }) => (runId ? readTree(runId) : [])));
}

const timebox = await startTimebox();
const runs: Reading['runs'] = {};
const list = await timebox.list();
await Promise.all(list.map(({ runId }) => readTree(runId))).finally(() => timebox.close());
console.log(JSON.stringify({ list, runs } satisfies Reading));
