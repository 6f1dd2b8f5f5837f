import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CreateBucketCommand, PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import { findFreePort } from '../../src/local-server/loopback.ts';
import { poll } from '../../src/local-server/poll.ts';

export const BUCKET = 'records';
const credentials = { accessKeyId: 'test-access-key', secretAccessKey: 'test-secret-4f1c9e07b2' };

export function s3Environment(port: number) {
  return {
    AWS_ENDPOINT_URL: `http://127.0.0.1:${port}`,
    AWS_ACCESS_KEY_ID: credentials.accessKeyId,
    AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
  };
}

/** A SeaweedFS server on loopback, with one empty bucket. */
export async function startSeaweed(weed: string) {
  const directory = await mkdtemp(join(tmpdir(), 'timebox-s3-'));
  const identity = {
    name: 'test',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  await writeFile(join(directory, 's3.json'), JSON.stringify({ identities: [identity] }));
  const ports = new Set<number>();
  const names = ['s3', 'master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);
  while (ports.size < names.length) ports.add(await findFreePort());
  const flags = [...ports].map((port, index) => `-${names[index]}=${port}`);
  const quiet = [
    '-master.telemetry=false',
    '-s3.port.iceberg=0',
    '-master.volumeSizeLimitMB=64',
    '-volume.max=50',
    '-volume.minFreeSpace=1MiB',
  ];
  const where = ['-ip=127.0.0.1', '-ip.bind=127.0.0.1', '-dir=.', '-s3.config=s3.json'];
  const child = spawn(weed, ['server', '-s3', ...where, ...quiet, ...flags], { cwd: directory, stdio: 'ignore' });
  const exited = once(child, 'exit');

  // It takes over 30 s to stop on SIGTERM.
  async function stop() {
    child.kill('SIGKILL');
    await exited;
    await rm(directory, { recursive: true, force: true });
  }

  const [port] = [...ports] as [number];
  const client = new S3Client({
    endpoint: `http://127.0.0.1:${port}`,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials,
  });
  const commands = [
    new CreateBucketCommand({ Bucket: BUCKET }),
    new PutObjectCommand({ Bucket: BUCKET, Key: 'ready', Body: 'x'.repeat(9999) }),
  ];
  for (const command of commands) {
    if (
      await poll(
        () =>
          client.send(command as CreateBucketCommand).then(
            () => true,
            () => false,
          ),
        90_000,
      )
    )
      continue;
    await stop();
    throw new Error('SeaweedFS did not start.');
  }
  return { port, stop };
}
