// Prints the time and memory that it takes until the generated documents in a folder are searchable.
import assert from 'node:assert/strict';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import type { ToolContext } from '../../src/agent/agent.ts';
import { documentTools } from '../../src/tools/documents/document-tools.ts';

const delay = monitorEventLoopDelay();
delay.enable();
const startMs = performance.now();
const { search_documents } = documentTools([process.argv[2]!], {
  onSkipped: (file, why) => assert.fail(`${file}: ${why}`),
});
const context = { abortSignal: new AbortController().signal } as ToolContext;
assert.match(String(await search_documents.execute?.({ query: 'zeppelin' }, context)), /landed at noon/);
const readyMs = performance.now();
await search_documents.execute?.({ query: 'ta re soli mukane' }, context);
const figures = {
  searchableSeconds: Math.round((readyMs - startMs) / 100) / 10,
  peakMB: Math.round((process.resourceUsage().maxRSS * 1024) / 1e6),
  longestBlockMs: Math.round(delay.max / 1e6),
  commonWordsSearchMs: Math.round(performance.now() - readyMs),
};
console.log(JSON.stringify(figures));
