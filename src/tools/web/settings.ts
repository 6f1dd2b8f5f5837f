import { invalidInput } from '../../core/errors.ts';

export type Env = Record<string, string | undefined>;

/** A setting's value, less the spaces and quotes that env files leave around it. A blank one is not set. */
export function setting(env: Env, name: string): string | undefined {
  return env[name]?.trim().replace(/^(["'])(.*)\1$/, '$2') || undefined;
}

/**
 * Returns a setting that will be sent as a header, and throws if it cannot be one. Left to `fetch`, the error would
 * quote the value, which may be a key.
 */
export function headerSetting(env: Env, name: string): string | undefined {
  const value = setting(env, name);
  if (value !== undefined && /[^ -~]/.test(value)) {
    throw invalidInput(`${name} holds a line break or a character that is not ASCII. Set it again without.`);
  }
  return value;
}

/** The URL of `path` under a base-URL setting, which may already end in some or all of that path. */
export function endpoint(env: Env, name: string, path: string, defaultBase = ''): URL {
  const url = URL.parse(setting(env, name) ?? defaultBase);
  // The value is not quoted, since it may hold a password.
  if (!url || !isHttp(url)) throw invalidInput(`${name} must be a URL that starts with http:// or https://.`);
  const given = url.pathname.replace(/\/+$/, '');
  const starts = path.split('/').map((_, index, parts) => parts.slice(0, index + 1).join('/'));
  url.pathname = given + path.slice(starts.findLast((start) => given.endsWith(start))?.length);
  return url;
}

export function isHttp(url: URL): boolean {
  return url.protocol === 'http:' || url.protocol === 'https:';
}

/** In the form that Wikimedia's User-Agent policy asks for. */
export function userAgent(env: Env): string {
  return `timebox-agent-bot/0.1 (${headerSetting(env, 'TIMEBOX_CONTACT') ?? 'no contact given'})`;
}
