import { createHash, randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { S3Client, S3ServiceException } from '@aws-sdk/client-s3';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import type { Store } from './store.ts';

interface Connection {
  sdk: typeof import('@aws-sdk/client-s3');
  client: S3Client;
}

interface Place {
  Bucket: string;
  Key: string;
}

/** What the SDK throws: S3's answer, or an error of the network or of a source of credentials. */
type Failure = Error & Partial<Pick<S3ServiceException, '$metadata'>> & { code?: string };

const S3_URL = /^s3:\/\/([\w.-]+)(?:\/([^?#]*))?$/i;
const CONCURRENT_DELETES = 16;
const READ_ATTEMPTS = 3;
const CREATE_ATTEMPTS = 8;
const FIRST_PAUSE_MS = 25;
/** The field of an object's metadata that says which write made it. */
const WRITE_ID_FIELD = 'timebox-write';

/** Faults that no retry mends, and their fixes. Any other may be an outage. */
const FINAL_FIXES: Record<string, string> = {
  NoSuchBucket: 'Create the bucket, or correct its name.',
  InvalidBucketName: "Correct the bucket's name.",
  AccessDenied: 'Allow s3:GetObject, s3:PutObject, s3:DeleteObject and s3:ListBucket.',
  AllAccessDisabled: "Check the bucket's name, and the state of its account.",
  AccountProblem: 'Check the state of the AWS account.',
  InvalidAccessKeyId: 'Check AWS_ACCESS_KEY_ID.',
  SignatureDoesNotMatch: 'Check AWS_SECRET_ACCESS_KEY.',
  InvalidToken: 'Check AWS_SESSION_TOKEN.',
  AuthorizationHeaderMalformed: 'Check AWS_REGION and AWS_ACCESS_KEY_ID.',
  KeyTooLongError: 'Use a shorter prefix, run id or artifact name.',
  InvalidObjectState: 'Restore the record from its archive storage class.',
  NotImplemented: 'Use a server that supports conditional writes (If-None-Match).',
};

const RENEW = 'Renew the credentials. If they are in AWS_* variables, restart with the new ones.';

/**
 * Faults that may need a person, and their fixes. They are retried, since new credentials or another worker can carry
 * the run on.
 */
const OUTAGE_FIXES: Record<string, string> = {
  ExpiredToken: RENEW,
  TokenRefreshRequired: RENEW,
  // The SDK throws this too when a role's source of credentials is down for a moment.
  CredentialsProviderError: 'Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or check the AWS profile or role.',
  RequestTimeTooSkewed: "Set this machine's clock.",
};

/** Faults after which the source of the credentials may have better ones than the SDK has cached. */
const STALE_CREDENTIALS = new Set([
  'ExpiredToken',
  'TokenRefreshRequired',
  'InvalidToken',
  'InvalidAccessKeyId',
  'SignatureDoesNotMatch',
]);

/**
 * A store at `s3://bucket/prefix`, for workers on several machines. Credentials, region and endpoint come from the
 * standard `AWS_*` settings. The server must support conditional writes.
 */
export function s3Store(url: string): Store {
  const [, Bucket, path = ''] = S3_URL.exec(url.trim()) ?? [];
  // The URL is not quoted, as it may hold a password.
  if (Bucket === undefined) throw invalidInput('An S3 store is s3://BUCKET/PREFIX, with its keys in AWS_* variables.');
  const root = path.split('/').filter((part) => part !== '');
  const location = `s3://${[Bucket, ...root].join('/')}`;
  const keyOf = (key: string): string => [...root, key].join('/');
  /**
   * The ids of writes that failed but may have been stored, by key and content. A retry of such a write reuses its id,
   * and so recognises the object as its own.
   */
  const unconfirmed = new LRUCache<string, string>({ max: 1000 });
  let connecting: Promise<Connection> | undefined;

  /** Calls `send`, and once more with credentials that are read afresh if S3 refuses the cached ones. */
  async function ask<Value>(send: (connection: Connection) => Promise<Value>): Promise<Value> {
    const used = (connecting ??= connect());
    const connection = await used;
    return send(connection)
      .catch((failure: Failure) => {
        if (!STALE_CREDENTIALS.has(failure.name)) throw failure;
        if (connecting === used) connecting = connect(connection.client);
        return connecting!.then(send);
      })
      .catch((failure: Failure) => Promise.reject(toStoreError(failure, location)));
  }

  return {
    location,
    get: (key) => ask((connection) => readObject(connection, { Bucket, Key: keyOf(key) })),
    create(key, data) {
      const write = `${key} ${createHash('sha256').update(data).digest('hex')}`;
      const writeId = unconfirmed.get(write) ?? randomUUID();
      unconfirmed.delete(write);
      return ask((connection) => createObject(connection, { Bucket, Key: keyOf(key) }, data, writeId)).catch(
        (error: unknown) => {
          unconfirmed.set(write, writeId);
          throw error;
        },
      );
    },
    async put(key, Body) {
      await ask(({ client, sdk }) => client.send(new sdk.PutObjectCommand({ Bucket, Key: keyOf(key), Body })));
    },
    async list(folder) {
      const Prefix = `${keyOf(folder)}/`;
      const keys = await ask((connection) => listKeys(connection, { Bucket, Prefix, Delimiter: '/' }));
      return keys.map((key) => key.slice(Prefix.length)).filter((name) => name !== '');
    },
    async remove(folder) {
      const keys = await ask((connection) => listKeys(connection, { Bucket, Prefix: `${keyOf(folder)}/` }));
      await pLimit(CONCURRENT_DELETES).map(keys, (Key) =>
        ask(({ client, sdk }) => client.send(new sdk.DeleteObjectCommand({ Bucket, Key }))),
      );
    },
  };
}

/** Makes a client with no cached credentials. It takes over the sockets of the client that it replaces. */
async function connect(replaced?: S3Client): Promise<Connection> {
  const sdk = await import('@aws-sdk/client-s3');
  const { AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, AWS_REGION, AWS_DEFAULT_REGION } = process.env;
  const isOwnServer = Boolean(AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL);
  // The client passes this to its sources of credentials, which otherwise read each file once in a process's life.
  const credentialSettings = { ignoreCache: true };
  const client = new sdk.S3Client({
    ...credentialSettings,
    region: AWS_REGION || AWS_DEFAULT_REGION || (isOwnServer ? 'us-east-1' : undefined),
    followRegionRedirects: true,
    forcePathStyle: isOwnServer,
    // Many compatible servers refuse the newer checksums.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: replaced?.config.requestHandler ?? { connectionTimeout: 5000, socketTimeout: 30_000 },
  });
  return { sdk, client };
}

/** The SDK's retries end with a reply's headers, so a body that breaks off is asked for again here. */
async function readObject({ client, sdk }: Connection, place: Place): Promise<Uint8Array | undefined> {
  for (let attempt = 1; ; attempt++) {
    const object = await client.send(new sdk.GetObjectCommand(place)).catch(unless('NoSuchKey'));
    try {
      return object && (await buffer(object.Body as Readable));
    } catch (error) {
      if (attempt === READ_ATTEMPTS) throw error;
    }
  }
}

/**
 * Writes an object unless it exists, and returns whether the object is that of `writeId`. When the reply to a write is
 * lost, the SDK repeats the write, and S3 refuses that with 412 because of our own object. Equal bytes would not prove
 * that the object is ours, so it carries the write's id.
 */
async function createObject(
  { client, sdk }: Connection,
  place: Place,
  Body: Uint8Array,
  writeId: string,
): Promise<boolean> {
  const input = { ...place, Body, IfNoneMatch: '*', Metadata: { [WRITE_ID_FIELD]: writeId } };
  for (let attempt = 1; ; attempt++) {
    try {
      await client.send(new sdk.PutObjectCommand(input));
      return true;
    } catch (error) {
      const status = (error as Failure).$metadata?.httpStatusCode;
      const existing =
        status === 412 && (await client.send(new sdk.HeadObjectCommand(place)).catch(unless('NotFound')));
      if (existing) return existing.Metadata?.[WRITE_ID_FIELD] === writeId;
      // S3 answers 409 or 412 with no object if the write raced another write or a removal. The SDK does not retry
      // that.
      if ((status !== 409 && status !== 412) || attempt === CREATE_ATTEMPTS) throw error;
    }
    await sleep(Math.random() * FIRST_PAUSE_MS * 2 ** (attempt - 1));
  }
}

async function listKeys(
  { client, sdk }: Connection,
  query: { Bucket: string; Prefix: string; Delimiter?: string },
): Promise<string[]> {
  const keys: string[] = [];
  for await (const page of sdk.paginateListObjectsV2({ client }, query)) {
    // The SDK would stop here without a word, and part of a run's log would pass for all of it.
    if (page.IsTruncated && !page.NextContinuationToken) throw new Error('A listing has no way to its next page.');
    keys.push(...(page.Contents ?? []).map(({ Key }) => Key!));
    keys.push(...(page.CommonPrefixes ?? []).map(({ Prefix }) => Prefix!.slice(0, -1)));
  }
  return keys;
}

/** A `TimeboxError` ends the run that meets it. Any other error is an outage, and the run tries again. */
function toStoreError({ name, message, code, $metadata }: Failure, location: string): Error {
  const fix = FINAL_FIXES[name];
  if (fix) return new TimeboxError('store_error', `The store ${location} refused a request (${name}). ${fix}`);
  const status = $metadata?.httpStatusCode;
  const cause = `${message || code}${status ? ` (${status} ${name})` : ''}`;
  const advice = OUTAGE_FIXES[name];
  return new Error(`Cannot use the store ${location}: ${advice ? `${cause.replace(/\.$/, '')}. ${advice}` : cause}`);
}

function unless(name: string): (failure: Failure) => undefined {
  return (failure) => {
    if (failure.name !== name) throw failure;
    return undefined;
  };
}
