import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';

/** Each name here is a promise to users: add to these lists, and never take from them. Types start with `type`. */
const EXPORTS = {
  '.': [
    'type Agent',
    'AgentDeadlineExceededError',
    'AgentRunError',
    'type ArtifactReader',
    'type Batch',
    'type BatchInput',
    'type BatchOptions',
    'type BatchResult',
    'type Duration',
    'type ListOptions',
    'type Model',
    'type RateLimitOptions',
    'type ReplyMetadata',
    'type RunEvent',
    'type RunHandle',
    'type RunOptions',
    'type RunResult',
    'RunStateError',
    'type RunStatus',
    'type Store',
    'TIME_BUDGET_NOTICE',
    'type Timebox',
    'TimeboxClient',
    'TimeboxError',
    'type Tool',
    'type ToolContext',
    'defineAgent',
    'defineTool',
    'directoryStore',
    'formatDuration',
    'rateLimit',
    'remainingMs',
    's3Store',
    'startTimebox',
    'subAgent',
  ],
  './research': ['type Report', 'type ResearchOptions', 'readReport', 'reportAsHtml', 'researchAgent'],
  './testing': [
    'type Script',
    'type ScriptedModel',
    'type ScriptedRequest',
    'type ScriptedTurn',
    'type TestEnvironment',
    'type TestEnvironmentOptions',
    'type TestServer',
    'scriptedModel',
    'startTestEnvironment',
    'startTestServer',
  ],
  './tools': ['type Cite', 'type Reading', 'connectMcp', 'documentTools', 'readMcpConfig', 'webTools'],
  './worker': ['type TimeboxPluginOptions', 'timeboxPlugin'],
  './workflows': ['type RunInput', 'type RunResult', 'afterAgentRun', 'agentRun'],
};

test('the package exports exactly these names', async () => {
  const { exports } = JSON.parse(await readFile('package.json', 'utf8'));
  const found: Record<string, string[]> = {};
  for (const [entry, { types }] of Object.entries<{ types?: string }>(exports)) {
    if (types === undefined) continue;
    const values = Object.keys(await import(`timebox-agent${entry.slice(1)}`));
    const lists = [...(await readFile(types, 'utf8')).matchAll(/^export (?:type )?\{(.*?)\}/gms)];
    const names = lists.flatMap(([, list]) => list!.match(/\w+(?=\s*(,|$))/g)!);
    found[entry] = [...new Set([...values, ...names])]
      .sort()
      .map((name) => (values.includes(name) ? name : `type ${name}`));
  }
  expect(found).toEqual(EXPORTS);
});
