import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

/** The only interface that anything local listens on. */
export const LOOPBACK = '127.0.0.1';

/** A free port below the range that systems hand out by themselves, so that it stays free while a server restarts. */
export async function findFreePort(): Promise<number> {
  for (let attempt = 0; attempt < 100; attempt++) {
    const port = randomInt(20_000, 32_000);
    if (await isPortFree(port)) return port;
  }
  throw new Error(`no port of ${LOOPBACK} could be opened`);
}

/** Tests a port by binding it rather than connecting to it, so that a program that owns the port is not disturbed. */
export function isPortFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer((socket) => socket.destroy());
    probe.once('error', () => resolve(false));
    probe.listen(port, LOOPBACK, () => probe.close(() => resolve(true)));
  });
}
