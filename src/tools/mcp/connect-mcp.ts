import { createHash } from 'node:crypto';
import type { Tool } from '../../agent/agent.ts';
import { checkServer, enabledServers, type McpConfig } from './mcp-config.ts';

const SOURCE = 'The MCP configuration';

/** Settings of `connectMcp()`. */
export interface McpOptions {
  /** Gets each line that a server writes to stderr, after the server's name, without keys or terminal escapes. */
  onLog?(this: void, line: string): void;
}

/** Running MCP servers. They keep the process alive until they are closed, and never outlive it. */
export interface McpConnection extends AsyncDisposable {
  /** Ordinary tools, named `server__tool`, to spread into an agent's `tools`. */
  tools: Record<string, Tool>;
  /** Ends every server that was started, with all that it started in turn, and every HTTP session. */
  close(this: void): Promise<void>;
}

/** Starts or reaches each server and lists its tools. If one fails, it rejects and leaves none running. */
export async function connectMcp(config: McpConfig, { onLog }: McpOptions = {}): Promise<McpConnection> {
  const entries = enabledServers(config?.mcpServers, SOURCE);
  const [{ ServerConnection }, { mcpTool }] = await Promise.all([
    import('./server-connection.ts'),
    import('./mcp-tool.ts'),
  ]);
  const servers = entries.map(([name, entry]) => new ServerConnection(name, checkServer(name, entry, SOURCE), onLog));
  const close = async (): Promise<void> => {
    await Promise.all(servers.map((server) => server.close()));
  };

  try {
    const tools = await Promise.all(
      servers.map(async (server) =>
        (await server.listTools()).map((listed) => [toolName(server.name, listed.name), mcpTool(listed, server)]),
      ),
    );
    return { tools: Object.fromEntries(tools.flat()), close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close();
    throw error;
  }
}

// Gemini wants a letter first; OpenAI allows 64 characters.
const ACCEPTED = /^[a-z][\w-]{0,63}$/i;

/**
 * A name that every provider accepts. It depends on these two names alone, so a resumed run finds its tools whichever
 * others have come or gone. Where joining them would lose anything, a hash keeps it apart from every other pair.
 */
export function toolName(server: string, tool: string): string {
  const joined = `${server}__${tool}`;
  if (ACCEPTED.test(joined) && joined.indexOf('__') === server.length) return joined;
  const hash = createHash('sha256')
    .update(JSON.stringify([server, tool]))
    .digest('hex');
  const readable = `${server.slice(0, 20)}__${tool}`.replaceAll(/[^\w-]/g, '_').replace(/^(?![a-z])/i, 'mcp_');
  return `${readable.slice(0, 55)}_${hash.slice(0, 8)}`;
}
