import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { ConnectionPlugin } from '@temporalio/client';
import type { EphemeralServerExecutable, TestWorkflowEnvironment } from '@temporalio/testing';
import which from 'which';
import { TimeboxError } from '../core/errors.ts';
import { cachedInstall } from '../home/cached-install.ts';
import { cacheDirectory } from '../home/directories.ts';
import { failureReason } from '../local-server/failure-reason.ts';
import { runProgram } from '../local-server/run-program.ts';
import { ServerTime } from './server-time.ts';
import { SkippingClock } from './skipping-clock.ts';

const SHORTEST_STRIDE_MS = 60_000;
const STALL_MS = 100;

/** A time-skipping server. It has one clock, so the environments that share it must take turns. */
export class TestServer implements AsyncDisposable {
  /** Temporal's own handle on the server. */
  readonly temporal: TestWorkflowEnvironment;
  readonly time: ServerTime;
  readonly #clock: SkippingClock;

  constructor(temporal: TestWorkflowEnvironment, time: ServerTime, clock: SkippingClock) {
    this.temporal = temporal;
    this.time = time;
    this.#clock = clock;
  }

  /** Lets `ms` pass, no faster than the workers keep up. */
  async skip(ms: number, signal?: AbortSignal): Promise<void> {
    await this.#clock.catchUp();
    await this.#clock.sleep(ms, signal);
  }

  /** Lets `ms` pass with no worker: it also lifts the lock of each queued task, which nothing is going to take. */
  async skipUnattended(ms: number): Promise<void> {
    const until = (await this.time.now()) + ms;
    const arrived = new AbortController();
    const lifts = [this.skip(ms).finally(() => arrived.abort())];
    const lift = (): Promise<void> => this.time.now().then((now) => this.time.lift(until - now, arrived.signal));
    while (!arrived.signal.aborted) {
      const [before, realBefore] = [await this.time.now(), Date.now()];
      await Promise.race([setTimeout(STALL_MS), ...lifts]);
      const skippedMs = (await this.time.now()) - before - (Date.now() - realBefore);
      if (skippedMs < STALL_MS && !arrived.signal.aborted) lifts.push(lift());
    }
    await Promise.all(lifts);
  }

  /** Lets time pass until `work` settles. It goes in strides, since an idle server would leap ten years ahead. */
  async skipDuring<Value>(work: Promise<Value>): Promise<Value> {
    const settled = new AbortController();
    const stride = async (): Promise<never> => {
      for (let ms = SHORTEST_STRIDE_MS; ; ms = Math.round(ms * 1.5)) await this.skip(ms, settled.signal);
    };
    try {
      return await Promise.race([work, stride()]);
    } finally {
      settled.abort();
    }
  }

  /** Resolves once the skips that have just ended have given their lock back. */
  untilStill(): Promise<void> {
    return this.#clock.untilStill();
  }

  async close(): Promise<void> {
    await this.#clock.stop();
    this.time.close();
    await this.temporal.teardown();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Starts a server for several test environments to use in turn, which saves each of them a second or two. */
export async function startTestServer(): Promise<TestServer> {
  const { installQuietRuntime } = await import('../worker/create-worker.ts');
  installQuietRuntime();
  const temporal = await startTimeSkippingServer();
  const time = new ServerTime(temporal);
  return new TestServer(temporal, time, await SkippingClock.start(time));
}

const VERSION = '1.38.0';

/** Without a logger binding, the server prints a warning at every start. */
const POM = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>timebox</groupId><artifactId>test-server</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>io.temporal</groupId><artifactId>temporal-test-server</artifactId><version>${VERSION}</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-nop</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
`;

/** `exec` makes the JVM the very process that teardown kills. The flags favour a quick start over peak speed. */
const LAUNCHER = `#!/bin/sh
exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData \\
  -cp "\${0%/*}/lib/*" io.temporal.testserver.TestServer "$@"
`;

/**
 * The server hangs up on a connection that pings it three times while idle. The client would then send its open sleeps
 * again, each of which would lift a second lock, and the clock would leap.
 */
const WITHOUT_PINGS: ConnectionPlugin = {
  name: 'without-pings',
  configureConnection: (options) => ({
    ...options,
    channelArgs: { ...options.channelArgs, 'grpc.keepalive_time_ms': -1 },
  }),
};

/**
 * Starts Temporal's time-skipping test server: from Maven where `mvn` and `java` are present, else by the SDK's own
 * download. Throws `test_server_unavailable` where neither can be had. End it with `teardown()`.
 */
export async function startTimeSkippingServer(): Promise<TestWorkflowEnvironment> {
  const { TestWorkflowEnvironment } = await import('@temporalio/testing');
  const failures: string[] = [];
  for (const [name, source] of Object.entries({ Maven: fromMaven, "the SDK's download": fromSdk })) {
    try {
      const server = { executable: await source(), startupTimeout: '60s' } as const;
      return await TestWorkflowEnvironment.createTimeSkipping({ server, plugins: [WITHOUT_PINGS] });
    } catch (error) {
      failures.push(`${name}: ${failureReason(error)}`);
    }
  }
  throw new TimeboxError(
    'test_server_unavailable',
    `Temporal's time-skipping test server could not be started (${failures.join('; ')}). ` +
      'Install Maven and Java, or allow the download.',
  );
}

/** Puts the server in the cache, or throws as `startTimeSkippingServer` does. The SDK downloads only to start it. */
export async function fetchTimeSkippingServer(): Promise<void> {
  await fromMaven().catch(async () => (await startTimeSkippingServer()).teardown());
}

async function fromMaven(): Promise<EphemeralServerExecutable> {
  if (process.platform === 'win32') throw new Error('needs a POSIX shell');
  await which('java');
  const installed = await cachedInstall(join(cacheDirectory(), `test-server-${VERSION}`), async (directory) => {
    const mvn = await which('mvn');
    await writeFile(join(directory, 'pom.xml'), POM);
    await runProgram(mvn, ['-B', '-q', 'dependency:copy-dependencies', '-DoutputDirectory=lib'], { cwd: directory });
    await writeFile(join(directory, 'start'), LAUNCHER, { mode: 0o755 });
    return directory;
  });
  return { type: 'existing-path', path: join(installed, 'start') };
}

async function fromSdk(): Promise<EphemeralServerExecutable> {
  const downloadDir = cacheDirectory();
  await mkdir(downloadDir, { recursive: true });
  // The file is named for the SDK's version, so it never goes out of date.
  return { type: 'cached-download', downloadDir, ttl: '3650d' };
}
