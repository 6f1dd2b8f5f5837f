// An MCP server with the habits that the official ones lack. Arguments: `stubborn` outlives stdin and SIGTERM.
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const NAMES = ['pid', 'reply', 'hang', 'release', 'die', 'a.b', 'a_b', `${'x'.repeat(69)}1`, `${'x'.repeat(69)}2`];
const server = new Server({ name: 'odd', version: '1' }, { capabilities: { tools: {} } });
const say = (text: string) => ({ content: [{ type: 'text', text }] });
let release = () => {};

server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const start = Number(params?.cursor ?? 0);
  return {
    tools: NAMES.slice(start, start + 2).map((name) => ({ name, inputSchema: { type: 'object' as const } })),
    nextCursor: start + 2 < NAMES.length ? String(start + 2) : undefined,
  };
});

server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, sendNotification, _meta }) => {
  switch (params.name) {
    case 'pid':
      return say(String(process.pid));
    case 'reply':
      if (params.arguments!.errorCode) throw Object.assign(new Error('bad'), { code: params.arguments!.errorCode });
      return params.arguments!.length ? say('x'.repeat(Number(params.arguments!.length))) : params.arguments!;
    case 'hang': {
      const notice = {
        method: 'notifications/progress',
        params: { progressToken: _meta!.progressToken!, progress: 1 },
      };
      const timer = setInterval(() => void sendNotification(notice), 20);
      signal.addEventListener('abort', () => {
        console.error('cancelled');
        release();
      });
      await new Promise<void>((resolve) => (release = resolve));
      clearInterval(timer);
      return say('released');
    }
    case 'release':
      release();
      return say('done');
    case 'die':
      console.error('out of memory');
      return process.exit(7);
    default:
      return say(params.name);
  }
});

if (process.argv.includes('stubborn')) {
  process.on('SIGTERM', () => {});
  setInterval(() => {}, 1000);
}
console.log('A banner on stdout');
void server.connect(new StdioServerTransport());
