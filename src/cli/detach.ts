// How `--detach` finds this home's server, and gives it a run.
import { mkdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Hono } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import writeFileAtomic from 'write-file-atomic';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import type { RunStatus } from '../core/run-status.ts';
import { homeDirectory } from '../home/directories.ts';
import { LAUNCH_FORMAT } from '../host/launch.ts';
import type { RunRequest } from '../host/plan-launch.ts';
import { readJson } from '../http/read-json.ts';
import { commandOf } from '../local-server/processes.ts';
import { commandLine } from './output/command-line.ts';
import { note, print, printJson } from './output/terminal.ts';

/** It makes the server load files, so it is no part of the API: only one who can read the home has its secret. */
const DETACH_PATH = '/detached';

interface Announcement {
  url: string;
  secret: string;
  pid: number;
  /** Of the launches that the server makes. The first release says none, and cannot read this one's requests. */
  format?: number;
}

const announcementFile = (): string => join(homeDirectory(), 'serve.json');

/** Tells this home's commands where the server is. Gives the function that takes that back. */
export async function announce(server: Pick<Announcement, 'url' | 'secret'>): Promise<() => Promise<void>> {
  await mkdir(homeDirectory(), { recursive: true, mode: 0o700 });
  await writeFileAtomic(announcementFile(), JSON.stringify({ ...server, pid: process.pid, format: LAUNCH_FORMAT }), {
    mode: 0o600,
  });
  return async () => {
    if ((await readAnnouncement())?.pid === process.pid) await rm(announcementFile(), { force: true });
  };
}

export function addDetachRoute(
  app: Hono,
  secret: string,
  start: (request: RunRequest) => Promise<RunStatus<unknown>>,
): void {
  app.post(DETACH_PATH, async (context) => {
    const body = (await readJson(context.req.raw)) as { secret?: unknown; request: RunRequest } | null;
    if (!(await timingSafeEqual(secret, String(body?.secret)))) {
      throw new TimeboxError('forbidden', 'Only "timebox run --detach" on this machine can hand a run over.');
    }
    return context.json(await start(body!.request));
  });
}

/** Has this home's server start a run, and prints its id. Keys are not sent: the server uses its own. */
export async function detachRun(request: RunRequest, { json }: { json?: boolean }): Promise<void> {
  const server = await findServer();
  const noServer = invalidInput('--detach hands the run to "timebox serve", which is not running. Start it first.');
  if (server === undefined) throw noServer;
  if (server.format !== LAUNCH_FORMAT) throw invalidInput('"timebox serve" is of another release. Restart it.');

  const body = JSON.stringify({ request, secret: server.secret });
  const response = await fetch(server.url + DETACH_PATH, { method: 'POST', body }).catch(() =>
    Promise.reject(noServer),
  );
  if (!response.ok) {
    const { error } = (await response.json()) as { error: { code: string; message: string } };
    throw new TimeboxError(error.code, error.message);
  }

  const status = (await response.json()) as RunStatus<unknown>;
  const { runId } = status;
  note(
    `Run ${runId} started. Watch it at ${server.url}/#run=${encodeURIComponent(runId)} or with: ${commandLine('attach', runId)}`,
  );
  if (json) printJson(status);
  else print(runId);
}

/** Whether this home's server is up and has the run in its care. */
export async function isServed(id: string): Promise<boolean> {
  return (
    (await findServer()) !== undefined && (await (await import('../host/detached-runs.ts')).detachedIds()).includes(id)
  );
}

/** A server that was killed leaves its announcement, and its process id may have passed to another program. */
async function findServer(): Promise<Announcement | undefined> {
  const server = await readAnnouncement();
  return server && (await commandOf(server.pid)).includes(' serve') ? server : undefined;
}

function readAnnouncement(): Promise<Announcement | undefined> {
  return readFile(announcementFile(), 'utf8').then(JSON.parse, () => undefined);
}
