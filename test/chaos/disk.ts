import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, open, rm, statfs } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

const TMPFS_MAGIC = 0x01_02_19_94;
const MEGABYTE = Buffer.alloc(2 ** 20);
/** The shell keeps the namespace for as long as its input is open, which is no longer than this process lives. */
const MOUNT_AND_WAIT = 'mount -t tmpfs -o "size=$1m,mode=700" tmpfs "$2" && echo mounted && read -r _';

export interface Disk {
  directory: string;
  /** Takes all the free space, so that the kernel refuses every write with ENOSPC. */
  fill(): Promise<void>;
  free(): Promise<void>;
  unmount(): Promise<unknown>;
}

/**
 * Makes a small file system that can be filled with no harm to the machine: a tmpfs on the new folder `mountPoint`, in a
 * mount namespace of its own. Nothing else sees the mount, and it goes when this process does, even after `kill -9`. The
 * campaign's processes reach it through /proc. Throws where the machine has no such thing or does not allow it.
 */
export async function mountDisk(mountPoint: string, megabytes: number): Promise<Disk> {
  await mkdir(mountPoint);
  const namespaces = process.getuid?.() === 0 ? ['--mount'] : ['--mount', '--map-root-user'];
  const holder = spawn('unshare', [...namespaces, 'sh', '-c', MOUNT_AND_WAIT, 'sh', String(megabytes), mountPoint]);
  const complaint = text(holder.stderr);
  const closed = once(holder, 'close');
  const refused = closed.then(async () => Promise.reject(new Error((await complaint).trim())));
  await Promise.race([once(holder.stdout, 'data'), refused]);

  const directory = `/proc/${holder.pid}/root${mountPoint}`;
  const ballast = join(directory, 'ballast');
  async function fill() {
    const { type, blocks, bsize } = await statfs(directory);
    if (type !== TMPFS_MAGIC || blocks * bsize !== megabytes * MEGABYTE.length)
      throw new Error(`${directory} is not the campaign's own tmpfs, so it is not filled.`);
    const file = await open(ballast, 'w');
    try {
      for (;;) await file.write(MEGABYTE);
    } catch (error) {
      if (!isDiskFull(error)) throw error;
    } finally {
      await file.close();
    }
  }
  return { directory, fill, free: () => rm(ballast), unmount: () => (holder.stdin.end(), closed) };
}

export function isDiskFull(error: unknown) {
  return (error as NodeJS.ErrnoException | undefined)?.code === 'ENOSPC';
}
