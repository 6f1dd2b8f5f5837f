// A script: the detached process that owns one home's server for as long as any process holds a lease on it.
// Several may be launched at once. One takes charge, and the others exit.
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { lock } from 'proper-lockfile';
import { failureReason } from './failure-reason.ts';
import { isKeeperRunning, readKeeperState, writeKeeperState, type KeeperMessage } from './keeper-protocol.ts';
import { findFreePort, isPortFree, LOOPBACK } from './loopback.ts';
import { serverFiles } from './server-files.ts';
import { killStrayServers, superviseServer, type SupervisedServer } from './supervised-server.ts';

const [id = '', directory = '', binary = '', heldPort] = process.argv.slice(2);
const files = serverFiles(directory);
let server: SupervisedServer | undefined;

async function choosePort(previous: number | undefined): Promise<number> {
  if (heldPort) return Number(heldPort);
  // The previous keeper's holders may be on their way back, and expect its port.
  return previous !== undefined && (await isPortFree(previous)) ? previous : findFreePort();
}

async function takeCharge(): Promise<LeaseListener | undefined> {
  const previous = await readKeeperState(files.state);
  if (previous && (await isKeeperRunning(previous))) return undefined;
  if (previous) await killStrayServers({ port: previous.serverPort, database: files.database });

  const port = await choosePort(previous?.serverPort);
  // The server starts with the first lease, and so only after the state file has named this keeper and its port.
  const listener = await listenForLeases(() => (server ??= superviseServer({ binary, files, port })).ready());
  await writeKeeperState(files.state, { id, pid: process.pid, leasePort: listener.port, serverPort: port });
  return listener;
}

const unlock = await lock(files.state, {
  realpath: false,
  stale: 3000,
  retries: { retries: 1000, factor: 1, minTimeout: 20 },
});
const leases = await takeCharge().finally(unlock);

if (leases) {
  // If the launcher dies before it takes its lease, no lease would ever end and the keeper would run for ever. So the
  // keeper also closes when the launcher disconnects and no lease is held.
  process.once('disconnect', () => leases.closeIfIdle());
  if (process.connected) process.send?.('in charge', () => {});
  else leases.closeIfIdle();

  const signals = ['SIGTERM', 'SIGINT', 'SIGHUP'].map((name) => new Promise((resolve) => process.on(name, resolve)));
  await Promise.race([leases.closed, ...signals]);
  await server?.stop();
}
process.exit(0);

/** The keeper's end of the leases. */
interface LeaseListener {
  port: number;
  /** Closes, unless a lease is held. */
  closeIfIdle(): void;
  /** Resolves when the last lease has ended. No lease is granted after that. */
  closed: Promise<void>;
}

/** Grants leases, telling each holder the outcome of `ready`. */
async function listenForLeases(ready: () => Promise<unknown>): Promise<LeaseListener> {
  const leases = new Set<Socket>();
  const listener = createServer({ allowHalfOpen: true, noDelay: true });
  const closed = once(listener, 'close').then(() => {});
  const closeIfIdle = (): void => {
    if (leases.size === 0 && listener.listening) listener.close();
  };

  listener.on('connection', (socket) => {
    const send = (message: KeeperMessage): void => {
      if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
    };
    const release = (): void => {
      if (!leases.delete(socket)) return;
      closeIfIdle();
      send({ type: 'released', last: leases.size === 0 });
      socket.end();
    };
    leases.add(socket);
    socket.on('end', release).on('error', release).resume();
    ready().then(
      () => send({ type: 'ready' }),
      (error: unknown) => send({ type: 'failed', reason: failureReason(error) }),
    );
  });

  await once(listener.listen(0, LOOPBACK), 'listening');
  const address = listener.address();
  if (address === null || typeof address === 'string') throw new Error('the lease listener has no port');
  return { port: address.port, closeIfIdle, closed };
}
