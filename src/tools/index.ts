export { documentTools } from './documents/document-tools.ts';
export { connectMcp } from './mcp/connect-mcp.ts';
export { readMcpConfig } from './mcp/mcp-config.ts';
export type { Cite, Reading } from './extract/reading.ts';
export { webTools } from './web/web-tools.ts';
