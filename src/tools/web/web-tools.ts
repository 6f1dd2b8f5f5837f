import { z } from 'zod';
import { defineTool } from '../../agent/define-agent.ts';
import type { Tool } from '../../agent/agent.ts';
import { warnOfMisspelledKeys } from '../../agent/stray-keys.ts';
import type { Cite } from '../extract/reading.ts';
import { allowedHosts, systemNetwork, type Network } from './address-guard.ts';
import { chooseService } from './choose-service.ts';
import { pageReader } from './read-page.ts';
import { LAST_SEARCH_PAGE, webSearcher } from './search-web.ts';
import { type Env, userAgent } from './settings.ts';

/** Options of {@link webTools}. */
export interface WebToolsOptions {
  /** Told of each snippet and page that the model is given. */
  cite?: Cite;
  /** Hosts that `read_page` may reach although they are not public, as `host` or `host:port`. */
  allowHosts?: string[];
  /** The settings that choose the search service. Default: `process.env`. */
  env?: Env;
  /** Replaces how `read_page` resolves names and opens connections. Addresses are checked between the two. */
  network?: Network;
}

/**
 * Tools that search the web and read its pages. The search goes to SearXNG, Tavily or Brave, whichever has its setting
 * in `env`, or else to Wikipedia. `read_page` connects only to public addresses and to `allowHosts`.
 *
 * @throws if a setting or an allowed host is malformed.
 */
export function webTools(options: WebToolsOptions = {}): { search_web: Tool; read_page: Tool } {
  const { cite, allowHosts = [], env = process.env, network = systemNetwork } = options;
  warnOfMisspelledKeys(options, ['cite', 'allowHosts', 'env', 'network'], 'webTools');
  const service = chooseService(env);
  const { maxQueryLength, maxQueryWords = Infinity } = service;
  const shared = { cite, userAgent: userAgent(env) };
  return {
    search_web: defineTool({
      description: `Search ${service.covers}. Returns titles, URLs and snippets.`,
      inputSchema: z.object({
        query: z
          .string()
          .trim()
          .min(1)
          .max(maxQueryLength)
          .refine((query) => query.split(/\s+/).length <= maxQueryWords, `Use at most ${maxQueryWords} words`)
          .describe('A few keywords'),
        page: z.int().min(1).max(LAST_SEARCH_PAGE).default(1),
      }),
      idempotent: true,
      timeout: '1m',
      execute: webSearcher({ ...shared, service }),
    }),
    read_page: defineTool({
      description: 'Read a web page, or an online PDF or other document. A long one comes in several pages.',
      inputSchema: z.object({ url: z.string(), page: z.int().min(1).max(1_000_000).default(1) }),
      idempotent: true,
      timeout: '2m',
      execute: pageReader({ ...shared, network, isAllowed: allowedHosts(allowHosts) }),
    }),
  };
}
