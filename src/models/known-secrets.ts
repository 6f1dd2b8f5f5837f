import { unescape } from 'node:querystring';
import { LRUCache } from 'lru-cache';
import { invalidInput } from '../core/errors.ts';
import { PROVIDERS } from './providers.ts';
import { keysIn } from './secret-shapes.ts';

/** A value that must not be stored or sent to a model. */
export interface Secret {
  value: string;
  /** What a warning calls it, such as the name of its variable. */
  source: string;
  /**
   * Set for a password that ordinary text could hold too, such as `postgres16`. It is removed only in a URL's login or
   * after a label.
   */
  isWeak?: boolean;
}

type Fields = Iterable<[name: string, value: string | undefined]>;

// Bounded, because short-lived tokens keep coming in a worker that runs for months.
const sentToProviders = new LRUCache<string, Secret>({ max: 256 });
const givenToOthers = new LRUCache<string, Secret>({ max: 256 });

const PROVIDER_VARIABLES = new Set([...PROVIDERS.values()].flatMap(({ keyVariables }) => keyVariables));

/**
 * What a program says of its secrets. Each entry is the name of an environment variable that is set, or else a value.
 */
export interface SecretsOptions {
  /**
   * Removed from tools' outputs, artifacts and errors, as those in `TIMEBOX_SECRETS` are. It holds for the whole
   * process.
   */
  secrets?: readonly (string | undefined)[];
  /**
   * Left alone though they look like secrets, as those in `TIMEBOX_NOT_SECRETS` are. It holds for the whole process.
   */
  notSecrets?: readonly (string | undefined)[];
}

const optionsInForce = new Set<SecretsOptions>();

/** Applies a program's options until the returned function is called. The lists are read afresh at each use. */
export function applySecretsOptions({ secrets, notSecrets }: SecretsOptions): () => void {
  const options = { secrets, notSecrets };
  for (const [name, list = []] of Object.entries(options)) {
    // The message must not quote what was given.
    if (!Array.isArray(list) || list.some((entry) => entry !== undefined && typeof entry !== 'string'))
      throw invalidInput(`${name} must be an array of strings: names of environment variables, or values.`);
  }
  optionsInForce.add(options);
  return () => void optionsInForce.delete(options);
}

/**
 * The secrets of this process, and the values that the user has said are none. The environment is read afresh each
 * time, since a program may load its keys late.
 */
export function knownSecrets(): { secrets: Secret[]; exempt: Set<string> } {
  const exempt = new Set(
    listed('notSecrets', 'TIMEBOX_NOT_SECRETS').flatMap(({ value }) => [
      value,
      ...passwordsIn(value),
      ...keysIn(value),
    ]),
  );
  const added = listed('secrets', 'TIMEBOX_SECRETS').map((secret) => ({ ...secret, isWeak: secret.value.length < 4 }));
  const guessed = [...environmentSecrets(process.env), ...givenToOthers.values()].filter(
    ({ value, source }) => !exempt.has(value) || PROVIDER_VARIABLES.has(source),
  );
  return { secrets: [...added, ...guessed, ...sentToProviders.values()], exempt };
}

/**
 * The secrets that an option and its environment variable list. An entry in capitals may be a variable's name or a key
 * itself, so it is read as a name only if that variable is set.
 */
function listed(option: keyof SecretsOptions, variable: string): Secret[] {
  const resolve = (entry: string, place: string): Secret =>
    Object.hasOwn(process.env, entry)
      ? { value: process.env[entry]!.trim(), source: entry }
      : { value: entry, source: `a value in ${place}` };
  return [
    ...(process.env[variable] ?? '').split(',').map((entry) => resolve(entry.trim(), variable)),
    ...[...optionsInForce]
      .flatMap((options) => options[option] ?? [])
      .map((entry = '') => resolve(entry, `the ${option} option`)),
  ].filter(({ value }) => value !== '');
}

/** Makes secrets known to `redact`. */
export function noteSecrets(secrets: Secret[]): void {
  for (const secret of secrets) givenToOthers.set(secret.value, secret);
}

/**
 * Makes the credentials among a model call's headers or query parameters known to `redact`. No setting exempts these.
 */
export function noteProviderKeys(fields: Fields): void {
  for (const { value } of credentialsIn(fields)) sentToProviders.set(value, { value, source: "a provider's key" });
}

const SECRET_FIELD = /^(?:key|sig)$|(?:api|access|subscription)[-_]?key|auth|token|secret|password|signature/i;
const AUTH_SCHEME = /^(?:Bearer|Basic|Token|Key|Api-Key)\s+/i;

/** The credentials among headers, query parameters or flags. `isSecret` picks them by name. */
export function credentialsIn(fields: Fields, isSecret = (name: string) => SECRET_FIELD.test(name)): Secret[] {
  return [...fields]
    .map(([source, value = '']) => ({ source, value: value.replace(AUTH_SCHEME, '').trim() }))
    .filter(({ source, value }) => isSecret(source) && looksSecret(value));
}

const PASSWORD_VARIABLE = /(?:PASSWORD|PASSWD|PASSPHRASE|_PWD|_PASS|_PW)(?:_?\d+)?$/i;
const SECRET_VARIABLE =
  /(?:(?:API|ACCESS|SECRET|PRIVATE|SIGNING|ENCRYPTION|MASTER|LICENSE|AUTH|APP|SESSION)_?KEY|TOKEN|SECRET|SECRET_KEY_BASE|_PAT|_SK|CREDENTIALS?)(?:_?\d+)?$/i;
/**
 * A variable whose name ends in `KEY` may hold a column's or a file's name, so it is a secret only if its value does
 * not read as words.
 */
const KEY_VARIABLE = /(?:^|_)(?<!(?:SORT|OBJECT|PARTITION|ROUTING|IDEMPOTENCY|PUBLIC|PUBLISHABLE)_)KEY(?:_?\d+)?$/i;
/** Most words that serve as passwords, such as `postgres` and `password`, are shorter. */
const SHORTEST_PASSWORD = 11;
const SWITCH = /^(?:[01]|true|false|yes|no|on|off|)$/i;

/** The secrets that variables hold, by their names and by the form of their values. */
export function environmentSecrets(environment: NodeJS.ProcessEnv): Secret[] {
  return Object.entries(environment).flatMap(([source, written = '']) => {
    const value = written.trim();
    const secrets: Secret[] = [
      ...keysIn(value).map((key) => ({ value: key, source })),
      ...passwordsIn(value).map((password) => ({ value: password, source, isWeak: isWeakPassword(password) })),
    ];
    if (PASSWORD_VARIABLE.test(source) && !SWITCH.test(value) && !FILE_PATH.test(value)) {
      return [{ value, source, isWeak: !looksSecret(value, SHORTEST_PASSWORD) }, ...secrets];
    }
    const isKey = SECRET_VARIABLE.test(source) || (KEY_VARIABLE.test(source) && !readsAsWords(value));
    return isKey && looksSecret(value) ? [{ value, source }, ...secrets] : secrets;
  });
}

const PASSWORD_PLACES = [
  /:\/\/[^\s:/@]*:([^\s/]+)@/g,
  /[?&](?:password|pwd)=([^&\s]+)/gi,
  /(?:^|;)\s*(?:password|pwd|accountkey|sharedaccesskey)\s*=\s*(?:"([^"]+)"|'([^']+)'|\{([^}]+)\}|([^;]+))/gi,
  /[\s.,-]password=(?:"([^"]+)"|'([^']+)'|([^\s,;]+))/gi,
];

/** The passwords in a URL, a connection string or a list of options, as written and decoded. */
function passwordsIn(value: string): string[] {
  return PASSWORD_PLACES.flatMap((place) => [...value.matchAll(place)])
    .map((match) => match.slice(1).join('').trim())
    .filter((password) => password !== '')
    .flatMap((password) => [password, unescape(password)]);
}

function isWeakPassword(password: string): boolean {
  return !looksSecret(password) || /^[A-Z]?[a-z]{1,12}[-_.]?\d{0,4}$/.test(password);
}

const WORD = /^(?:(?:[a-z]{1,15}|[A-Z][a-z]{2,14})(?:[A-Z][a-z]{1,14})*\d{0,4}|[A-Z]{1,12}\d{0,2}|\d{1,8}|)$/;

/** Whether a value is a name or a path, such as `created_at_descending`, `reports/2026/q1.csv` or `createdAtDesc`. */
function readsAsWords(value: string): boolean {
  // Hexadecimal has runs of letters too, but none with a letter after f.
  const hasWord = /[g-z]/i.test(value) && /[a-z]{4}|[A-Z]{4}[_A-Z]/.test(value);
  return hasWord && !/^sk[-_]|secret/i.test(value) && value.split(/[\s_./:#,=-]/).every((part) => WORD.test(part));
}

const PLACEHOLDER =
  /no[-_ ]?key|not[-_ ]?(?:needed|required|used|set)|placeholder|change[-_]?me|your[-_ ].*(?:key|token)/i;
const FILE_PATH = /^(?:~|\.{0,2})\/.*[._-]/;

/**
 * Whether a value is random enough to be removed wherever it occurs. Doing that to a word, a number or a path would
 * damage ordinary text.
 */
function looksSecret(value: string, shortestUnmixed = 16): boolean {
  const shortest = /\d/.test(value) && /[a-z]/i.test(value) ? 8 : shortestUnmixed;
  return value.length >= shortest && !PLACEHOLDER.test(value) && !FILE_PATH.test(value);
}
