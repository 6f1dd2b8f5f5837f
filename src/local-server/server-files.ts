import { mkdir, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { invalidInput } from '../core/errors.ts';
import { failureReason } from './failure-reason.ts';

/** The local server's files, all in one directory. */
export interface ServerFiles {
  directory: string;
  database: string;
  /** Exists while the database is being created. */
  unfinishedMarker: string;
  state: string;
  log: string;
}

/** The paths under a server's directory. */
export function serverFiles(directory: string): ServerFiles {
  return {
    directory,
    database: join(directory, 'temporal.db'),
    unfinishedMarker: join(directory, 'temporal.db.unfinished'),
    state: join(directory, 'keeper.json'),
    log: join(directory, 'server.log'),
  };
}

/** Creates the server's directory under `home`, private to the user. Every spelling of a home gives the same paths. */
export async function prepareServerFiles(home: string): Promise<ServerFiles> {
  const fix = 'Set TIMEBOX_HOME to another directory.';
  let directory = join(home, 'server');
  try {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    directory = await realpath(directory);
  } catch (error) {
    throw invalidInput(`Cannot keep runs in ${home} (${failureReason(error)}). ${fix}`);
  }
  // Temporal puts the path into a URI unescaped, and would open some other file.
  const [reserved] = /[?#]|%[\da-f]{2}/i.exec(directory) ?? [];
  if (reserved) throw invalidInput(`Temporal cannot open a database in ${directory}, because of "${reserved}". ${fix}`);
  return serverFiles(directory);
}
