import { isIP } from 'node:net';
import type { MiddlewareHandler } from 'hono';
import { timingSafeEqual } from 'hono/utils/buffer';
import { TimeboxError } from '../core/errors.ts';

export function isLoopback(host: string): boolean {
  return ['localhost', '::1', '[::1]'].includes(host.toLowerCase()) || (isIP(host) === 4 && host.startsWith('127.'));
}

/**
 * For a server with no token: refuses any host name but localhost. Otherwise a web site could point its own name at
 * this machine (DNS rebinding), and its scripts could call the API.
 */
export const checkHost: MiddlewareHandler = (context, next) => {
  if (isLoopback(new URL(context.req.url).hostname)) return next();
  throw new TimeboxError('forbidden', 'This server answers only to localhost. Set TIMEBOX_TOKEN to use another name.');
};

/** Refuses requests from pages of other origins. The scheme is not compared, since a proxy in front may end TLS. */
export const checkOrigin: MiddlewareHandler = (context, next) => {
  const origin = context.req.header('Origin');
  if (origin === undefined || URL.parse(origin)?.host === new URL(context.req.url).host) return next();
  throw new TimeboxError(
    'forbidden',
    'Pages from other origins cannot call this server. Call it from your own server.',
  );
};

export function checkToken(token: string | undefined): MiddlewareHandler {
  return async (context, next) => {
    const [, given = ''] = /^Bearer +(.*)$/i.exec(context.req.header('Authorization') ?? '') ?? [];
    if (token === undefined || (await timingSafeEqual(token, given))) return next();
    context.header('WWW-Authenticate', 'Bearer');
    throw new TimeboxError(
      'unauthorized',
      'Send the header "Authorization: Bearer TOKEN", with the server\'s TIMEBOX_TOKEN.',
    );
  };
}
