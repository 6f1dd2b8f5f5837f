import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join, relative } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import type { RunHandle, RunStatus, Store } from '../../src/index.ts';

/** All that Temporal and the store held of a run at one moment, and what its handle said then. */
export interface Fixture {
  histories: { workflowId: string; history: object }[];
  /** The store's keys, and their bytes in base64. */
  files: Record<string, string>;
  status: RunStatus<unknown>;
  transcript: unknown[];
  artifacts: string[];
  /** The earlier fixtures lack these. */
  hooks?: object;
  uiMessages?: unknown[];
}

const FOLDER = new URL('fixtures/', import.meta.url);
/** The machine's name, as it ends the name of a worker, of a process's own task queue, and of the process in a claim. */
const HOST = new RegExp(String.raw`(?<=@|\d )${hostname()}\b`, 'g');

export function readFixtures(): [string, Fixture][] {
  return readdirSync(FOLDER).map((name) => [
    name,
    JSON.parse(gunzipSync(readFileSync(new URL(name, FOLDER))).toString()),
  ]);
}

/** Whether any fixture of a scenario exists, such as `NAME.json.gz` or `NAME.in-flight.json.gz`. */
export function isRecorded(scenario: string) {
  return readdirSync(FOLDER).some((name) => name.startsWith(`${scenario}.`));
}

export function refuseIfRecorded(scenario: string) {
  if (!isRecorded(scenario)) return;
  throw new Error(`"${scenario}" has a fixture, which is never recorded again. Add a scenario with a new name.`);
}

export async function restore({ files }: Fixture, store: Store) {
  for (const [key, data] of Object.entries(files)) await store.put(key, Buffer.from(data, 'base64'));
}

/** Throws if the fixture exists. */
export async function writeFixture(
  name: string,
  run: RunHandle<unknown>,
  { client, store }: { client: Client; store: Store },
) {
  const entries = await readdir(store.location, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const files = await Promise.all(
    paths.map(async (path) => [relative(store.location, path), withoutHost(await readFile(path, 'base64'))]),
  );
  const fixture: Fixture = {
    histories: await historiesOf(client, run.id),
    files: Object.fromEntries(files),
    status: await run.status(),
    transcript: await run.transcript(),
    artifacts: await run.artifacts(),
    hooks: await run.hooks(),
    uiMessages: paths.some((path) => path.endsWith('.ui.json')) ? await run.uiMessages() : undefined,
  };
  writeFileSync(new URL(`${name}.json.gz`, FOLDER), gzipSync(JSON.stringify(fixture)), { flag: 'wx' });
}

function withoutHost(base64: string) {
  return btoa(atob(base64).replaceAll(HOST, 'recorder'));
}

/** A workflow's history, its earlier parts' and its children's, less what names the machine. */
async function historiesOf(client: Client, workflowId: string, runId?: string): Promise<Fixture['histories']> {
  const fetched = await client.workflow.getHandle(workflowId, runId).fetchHistory();
  const history = JSON.parse(historyToJSON(fetched), (key, value) => {
    if (key === 'stackTrace') return undefined;
    if (key === 'identity') return 'recorder';
    if (typeof value !== 'string') return value;
    return key === 'data' ? withoutHost(value) : value.replaceAll(HOST, 'recorder');
  });
  const related = fetched.events!.flatMap((event) => {
    const earlier = event.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
    const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
    return earlier ? historiesOf(client, workflowId, earlier) : child ? historiesOf(client, child) : [];
  });
  return [{ workflowId, history }, ...(await Promise.all(related)).flat()];
}
