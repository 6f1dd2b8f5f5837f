import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { expect, onTestFinished, test } from 'vitest';
import { connectionSettings } from '../../src/client/connection-settings.ts';
import { startDevServer } from '../support/dev-server.ts';
import { temporaryDirectory } from './sandbox.ts';

const TEMPORAL_ADDRESS = '127.0.0.1:7233';

test('without an address there are no settings', () => {
  expect(connectionSettings({ TEMPORAL_NAMESPACE: 'other' })).toBeUndefined();
  expect(connectionSettings({ TEMPORAL_ADDRESS: '' })).toBeUndefined();
});

test.each([
  [{ TEMPORAL_NAMESPACE: '', TEMPORAL_API_KEY: '', TEMPORAL_TLS: '', TEMPORAL_GRPC_META_A: '' }, {}],
  [{ TEMPORAL_NAMESPACE: 'other' }, { namespace: 'other' }],
  [{ TEMPORAL_TLS: '1' }, { tls: true }],
  [{ TEMPORAL_API_KEY: 'key' }, { apiKey: 'key', tls: true }],
  [
    { TEMPORAL_API_KEY: 'key', TEMPORAL_TLS: 'false' },
    { apiKey: 'key', tls: false },
  ],
  [{ TEMPORAL_TLS_SERVER_NAME: 'name' }, { tls: { serverNameOverride: 'name' } }],
  [{ TEMPORAL_GRPC_META_X_TEAM_ID: 'Blue' }, { metadata: { 'x-team-id': 'Blue' } }],
])('%j gives %j', (env, expected) => {
  const defaults = { address: TEMPORAL_ADDRESS, namespace: 'default' };
  expect(connectionSettings({ TEMPORAL_ADDRESS, ...env })).toStrictEqual({ ...defaults, ...expected });
});

test('certificates come from files or from the variables themselves', async () => {
  const path = join(await temporaryDirectory(), 'client.pem');
  await writeFile(path, 'certificate');
  const settings = connectionSettings({
    TEMPORAL_ADDRESS,
    TEMPORAL_TLS_CLIENT_CERT_PATH: path,
    TEMPORAL_TLS_CLIENT_KEY_DATA: 'key',
    TEMPORAL_TLS_SERVER_CA_CERT_DATA: 'authority',
  });
  expect(settings?.tls).toEqual({
    clientCertPair: { crt: Buffer.from('certificate'), key: Buffer.from('key') },
    serverRootCACertificate: Buffer.from('authority'),
  });
});

test.each([
  [{ TEMPORAL_ADDRESS: 'http://127.0.0.1:7233' }, 'HOST:PORT'],
  [{ TEMPORAL_TLS: 'yes' }, 'true or false'],
  [{ TEMPORAL_TLS_CLIENT_CERT_DATA: 'certificate' }, 'Set TEMPORAL_TLS_CLIENT_KEY_PATH'],
  [{ TEMPORAL_TLS_CLIENT_KEY_PATH: 'a', TEMPORAL_TLS_CLIENT_KEY_DATA: 'b' }, 'Unset one'],
  [{ TEMPORAL_TLS_SERVER_CA_CERT_PATH: 'missing.pem' }, 'readable file'],
])('%j is refused with "%s"', (env, message) => {
  expect(() => connectionSettings({ TEMPORAL_ADDRESS, ...env })).toThrow(message);
});

test("the settings open both a client's and a worker's connection", async () => {
  const server = await startDevServer();
  onTestFinished(() => server.stop());
  const settings = connectionSettings({
    TEMPORAL_ADDRESS: server.address,
    TEMPORAL_API_KEY: 'key',
    TEMPORAL_TLS: 'false',
    TEMPORAL_GRPC_META_X_TEAM: 'blue',
  });

  for (const connection of [
    await Connection.connect({ ...settings }),
    await NativeConnection.connect({ ...settings }),
  ]) {
    const { namespaceInfo } = await connection.workflowService.describeNamespace({ namespace: settings?.namespace });
    expect(namespaceInfo?.name).toBe('default');
    await connection.close();
  }
});
