import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { invalidInput } from '../../core/errors.ts';
import { quote } from '../../core/text.ts';
import { decodeUserText, parseUserJson, whyUnreadable } from '../user-file.ts';

/** An MCP server that is started as a program, and spoken to over stdio. */
export interface McpProgram {
  command: string;
  args?: string[];
  /** Added to a minimal environment. The worker's own variables are not passed on. */
  env?: Record<string, string>;
  cwd?: string;
}

/** An MCP server that is reached over streamable HTTP. */
export interface McpEndpoint {
  url: string;
  headers?: Record<string, string>;
}

/** MCP servers by name, in the form that most MCP clients keep them in. */
export interface McpConfig {
  mcpServers: Record<string, (McpProgram | McpEndpoint) & { type?: string; disabled?: boolean }>;
}

const TEXT = z.union([z.string(), z.number(), z.boolean()], 'must be text').transform(String);
const PROGRAM = z.object({
  type: z.enum(['stdio', 'local'], 'must be "stdio" for a server with a command').optional(),
  command: z.string('must be text, with the arguments in "args"').trim().min(1, 'must not be empty'),
  args: z.array(TEXT, 'must be a list, such as ["-y", "some-server"]').optional(),
  env: z.record(z.string(), TEXT, 'must be an object of names and values').optional(),
  cwd: z.string('must be text').optional(),
});
const ENDPOINT = z.object({
  type: z
    .string('must be text')
    .regex(/^(?:(?:streamable[-_]?)?http|remote)$/i, 'must be "http": the older SSE transport is not supported')
    .optional(),
  url: z
    .url({ protocol: /^https?$/, error: 'must start with http:// or https://', abort: true })
    .refine((url) => !new URL(url).username && !new URL(url).password, 'must hold no login: put it in "headers"'),
  headers: z
    .record(
      z.string(),
      TEXT.pipe(
        z
          .string()
          .trim()
          .regex(/^[\t -~]*$/, 'must be one line of ASCII'),
      ),
      'must be an object of names and values',
    )
    .optional(),
});

/** The entries that are not disabled. `source` names where they came from, for a message. */
export function enabledServers(servers: unknown, source: string): [name: string, entry: Record<string, unknown>][] {
  if (!isObject(servers)) {
    throw invalidInput(`${source} must have the form { "mcpServers": { "NAME": { "command": "…" } } }.`);
  }
  return Object.entries(servers)
    .map(([name, entry]): [string, Record<string, unknown>] => [name, isObject(entry) ? entry : {}])
    .filter(([, entry]) => String(entry.disabled) !== 'true' && String(entry.enabled) !== 'false');
}

/** Drops the settings that are meant for other clients. A message never shows a value, which may be a key. */
export function checkServer(name: string, entry: Record<string, unknown>, source: string): McpProgram | McpEndpoint {
  const label = `${source}, server ${quote(name)}`;
  const url = entry.url ?? entry.serverUrl ?? entry.httpUrl;
  if ((url === undefined) === (entry.command === undefined)) {
    throw invalidInput(`${label}: give either "command" or "url".`);
  }
  const checked = url === undefined ? PROGRAM.safeParse(entry) : ENDPOINT.safeParse({ ...entry, url });
  if (checked.success) return checked.data;
  const { path, message } = checked.error.issues[0]!;
  throw invalidInput(`${label}: ${quote(path.join('.'))} ${message}.`);
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

const VARIABLE = /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g;
const EDITOR_PROMPT = /\$\{input:[^}]*\}/;
const HOME = /^~(?=$|[\\/])/;

/**
 * Reads an `mcpServers` file, in which comments and trailing commas are allowed. `${NAME}` and `${NAME:-default}` are
 * filled in from the environment, so the result may hold keys: store the path, never the result.
 */
export async function readMcpConfig(path: string): Promise<McpConfig> {
  const source = `The MCP file ${JSON.stringify(path)}`;
  const file = await readJson(path, source);
  const servers = enabledServers(file?.mcpServers ?? file?.servers, source).map(([name, entry]) => {
    const server = checkServer(name, expandAll(entry, `${source}, server ${quote(name)}`), source);
    return [name, 'command' in server && server.cwd ? { ...server, cwd: resolve(dirname(path), server.cwd) } : server];
  });
  return { mcpServers: Object.fromEntries(servers) };
}

async function readJson(path: string, source: string): Promise<Record<string, unknown> | null> {
  const bytes = await readFile(path).catch((error: Error) => {
    throw invalidInput(`${source} cannot be read: ${whyUnreadable(error)}.`);
  });
  const { value, fault } = await parseUserJson(await decodeUserText(bytes));
  if (fault !== undefined) throw invalidInput(`${source} is not valid JSON: ${fault}.`);
  return value as Record<string, unknown> | null;
}

function expandAll(entry: Record<string, unknown>, label: string): Record<string, unknown> {
  return JSON.parse(JSON.stringify(entry), (_, value) => (typeof value === 'string' ? expand(value, label) : value));
}

function expand(text: string, label: string): string {
  const prompt = EDITOR_PROMPT.exec(text)?.[0];
  if (prompt) throw invalidInput(`${label}: only an editor can ask for ${quote(prompt)}. Use a variable: \${NAME}.`);
  return text.replace(HOME, homedir).replaceAll(VARIABLE, (_, name: string, fallback: string | undefined) => {
    const value = process.env[name] || (fallback ?? process.env[name]);
    if (value !== undefined) return value;
    throw invalidInput(`${label}: the variable ${name} is not set. Set it, or give a default: \${${name}:-value}.`);
  });
}
