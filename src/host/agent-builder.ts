import type { Agent, Tool } from '../agent/agent.ts';
import { checkAgent } from '../agent/define-agent.ts';
import { isModel, type Model } from '../agent/model.ts';
import { agentOf } from '../agent/sub-agent.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { rateLimit, rateLimitOf } from '../models/rate-limit.ts';
import { chooseMethod, maxResultsFor } from '../research/method.ts';
import { indexDocuments, toolsOverIndex } from '../tools/documents/document-tools.ts';
import type { IndexOptions, IndexThread } from '../tools/documents/index-thread.ts';
import { hasChangedSince } from '../tools/documents/list-documents.ts';
import { connectMcp, readMcpConfig, webTools } from '../tools/index.ts';
import type { McpConnection } from '../tools/mcp/connect-mcp.ts';
import type { Launch, ModelSpec } from './launch.ts';
import { describeLeftOut, type LeftOut } from './left-out-files.ts';
import { loadAgentFile, loadEmbeddingModel, loadModel } from './load-code.ts';
import { Shared } from './shared.ts';

type Tools = NonNullable<Agent['tools']>;
type Release = () => Promise<void>;

export interface BuiltAgent {
  agent: Agent;
  /** Gives up its share of the index and the MCP servers. */
  release(this: void): Promise<void>;
}

/** Builds agents from launches. Agents that name the same documents or MCP servers share one index and one set of servers. */
export class AgentBuilder {
  readonly #note: (line: string) => void;
  readonly #indexes = new Shared<IndexThread>((index) => index.close());
  /** When the latest index of each list of paths was begun. */
  readonly #indexedAt = new Map<string, number>();
  readonly #mcpServers = new Shared<Promise<McpConnection>>((connecting) =>
    connecting.then(
      (mcp) => mcp.close(),
      () => {},
    ),
  );

  /** `note` is told of files that are left out, of trouble with their index, and of what MCP servers log. */
  constructor(note: (line: string) => void) {
    this.#note = note;
  }

  /** A run that will make no more calls, and needs its agent only to end, needs no key and no MCP server. */
  async build(launch: Launch, { makesCalls = true }: { makesCalls?: boolean } = {}): Promise<BuiltAgent> {
    const releases: Release[] = [];
    async function release(): Promise<void> {
      await Promise.all(releases.splice(0).map((each) => each()));
    }
    try {
      const own = launch.agentFile === undefined ? undefined : await loadAgentFile(launch.agentFile);
      const models = await loadModels(launch, makesCalls);
      const mcpTools = makesCalls ? await this.#useMcpServers(launch, releases) : {};
      const index = await this.#useIndex(launch.files, makesCalls ? launch.embed : undefined, releases);
      const { method, web } = launch;
      if (own === undefined) {
        const { researchAgentOver } = await import('../research/research-agent.ts');
        const options = { ...models, method, web, tools: mcpTools };
        const builtIn = researchAgentOver(options, (cite, { maxResults }) =>
          index ? toolsOverIndex(index, { cite, maxResults }) : {},
        );
        return { agent: this.#withAllLimits(builtIn, launch), release };
      }
      const otherTools = { ...(web && webTools(web)), ...mcpTools };
      const toolsFor = (model: Agent['model']): Tools => ({
        ...(index && toolsOverIndex(index, { maxResults: maxResultsOf(model) })),
        ...otherTools,
      });
      const hasTools = index !== undefined || Object.keys(otherTools).length > 0;
      const topModel = models.model ?? own.model;
      const equipped = hasTools
        ? withTools(own, (agent, isTop) => toolsFor(isTop ? topModel : (agent.model ?? topModel)))
        : own;
      return {
        agent: this.#withAllLimits(Object.keys(models).length > 0 ? { ...equipped, ...models } : equipped, launch),
        release,
      };
    } catch (error) {
      await release();
      throw error;
    }
  }

  #withAllLimits(agent: Agent, launch: Launch): Agent {
    return withLimits(launch.rateLimit ? withRateLimit(agent, launch.rateLimit, this.#note) : agent, launch);
  }

  /** A run that starts after a document was saved must find it, so it then gets an index of its own. */
  async #useIndex(
    paths: string[],
    embedSpec: ModelSpec | undefined,
    releases: Release[],
  ): Promise<IndexThread | undefined> {
    if (paths.length === 0) return undefined;
    const embed = embedSpec && (await loadEmbeddingModel(embedSpec).catch(blameFlag('--embed')));
    const name = JSON.stringify([paths.toSorted(), embedSpec]);
    const latest = this.#indexedAt.get(name);
    const open = this.#indexes.peek(`${latest} ${name}`);
    const isOutdated = open === undefined || open.hasFailed || (await hasChangedSince(paths, latest!));
    if (isOutdated && this.#indexedAt.get(name) === latest) this.#indexedAt.set(name, Date.now());

    const key = `${this.#indexedAt.get(name)} ${name}`;
    const { value, release } = this.#indexes.use(key, () =>
      indexDocuments(paths, { embed, ...this.#indexListeners() }),
    );
    releases.push(release);
    return value;
  }

  /** Servers are shared by what the file says and where they start, so an edit of the file takes effect at the next run. */
  async #useMcpServers({ mcpFile, cwd, mcpCwd = cwd }: Launch, releases: Release[]): Promise<Tools> {
    if (mcpFile === undefined) return {};
    const entries = Object.entries((await readMcpConfig(mcpFile)).mcpServers).map(([name, server]) => [
      name,
      'command' in server ? { ...server, cwd: server.cwd ?? mcpCwd } : server,
    ]);
    const connect = (): Promise<McpConnection> =>
      connectMcp({ mcpServers: Object.fromEntries(entries) }, { onLog: this.#note });
    const { value, release } = this.#mcpServers.use(JSON.stringify(entries), connect);
    releases.push(release);
    return (await value).tools;
  }

  #indexListeners(): IndexOptions {
    const leftOut: LeftOut[] = [];
    return {
      onSkipped: (file, reason) => void leftOut.push({ file, reason }),
      onWarning: this.#note,
      onIndexingEnded: () => {
        const line = describeLeftOut(leftOut);
        if (line !== undefined) this.#note(line);
      },
    };
  }
}

function maxResultsOf(model: Agent['model']): number | undefined {
  return isModel(model) ? maxResultsFor(chooseMethod(model, undefined)) : undefined;
}

/** `--base-url` is only for the main model, so the advice for another flag's model is to give the URL in its name. */
function blameFlag(flag: string): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof TimeboxError)) throw error;
    throw invalidInput(`${flag}: ${error.message.replace('Pass --base-url', 'Name it as PROVIDER:ID@URL')}`);
  };
}

async function loadModels(
  { model, fallbacks }: Launch,
  requireKey: boolean,
): Promise<{ model?: Model; fallbacks?: Model[] }> {
  const loadFallback = (spec: ModelSpec): Promise<Model> =>
    loadModel(spec, { requireKey }).catch(blameFlag('--fallback'));
  return {
    ...(model && { model: await loadModel(model, { requireKey }) }),
    ...(fallbacks && { fallbacks: await Promise.all(fallbacks.map(loadFallback)) }),
  };
}

/** A copy of `top` in which every agent that calls a model, phases and sub-agents included, has more tools. */
function withTools(top: Agent, toolsFor: (agent: Agent, isTop: boolean) => Tools): Agent {
  return changeEach(top, (agent, isTop) =>
    agent.phases ? {} : { tools: { ...toolsFor(agent, isTop), ...agent.tools } },
  );
}

/** Tokens and cost count children's too, so they are set at the top. Steps do not, so they also cap each child's own. */
function withLimits(top: Agent, { limits, prices }: Launch): Agent {
  if (limits === undefined && prices === undefined) return top;
  const { maxSteps, ...spending } = limits ?? {};
  const capped =
    maxSteps === undefined
      ? top
      : changeEach(top, (agent, isTop) =>
          agent.phases ? {} : { maxSteps: isTop ? maxSteps : Math.min(maxSteps, agent.maxSteps ?? maxSteps) },
        );
  const limited = { ...capped, ...spending, ...(prices && { prices: { ...top.prices, ...prices } }) };
  const unpriced = [limited.model, ...(limited.fallbacks ?? [])]
    .filter(isModel)
    .find(({ modelId }) => !Object.hasOwn(limited.prices ?? {}, modelId));
  if (limited.maxCost !== undefined && unpriced) {
    throw invalidInput(
      `--max-cost needs the price of "${unpriced.modelId}". Add --price ${unpriced.modelId}=IN/OUT, ` +
        'the prices of a million input and output tokens, such as 1.25/10.',
    );
  }
  return limited;
}

/** A model that the user's code has already limited keeps that limit, since it may be one of a group. */
function withRateLimit(top: Agent, limits: NonNullable<Launch['rateLimit']>, note: (line: string) => void): Agent {
  const limit = (model: Model): Model => (rateLimitOf(model) ? model : rateLimit(model, limits));
  return changeEach(top, ({ model, fallbacks }) => {
    const own = [model, ...(fallbacks ?? [])].filter(isModel).find(rateLimitOf);
    if (own && Object.keys(limits).length > 0)
      note(`The model "${own.modelId}" keeps the rate limit that its code gives it.`);
    return {
      ...(model && { model: isModel(model) ? limit(model) : (call) => limit(model(call)) }),
      ...(fallbacks && { fallbacks: fallbacks.map(limit) }),
    };
  });
}

/** A copy of `top` in which every agent, phases and sub-agents included, has the settings that `change` gives for it. */
function changeEach(top: Agent, change: (agent: Agent, isTop: boolean) => Partial<Agent>): Agent {
  // An agent that is named twice must stay one agent.
  const copies = new Map<Agent, Agent>();

  function copyOf(given: Agent): Agent {
    // The top agent may be a copy, with another model, of the one that its own tools name.
    const agent = given.name === top.name && given.tools && given.tools === top.tools ? top : given;
    const known = copies.get(agent);
    if (known) return known;
    checkAgent(agent);
    const copy = { ...agent };
    copies.set(agent, copy);
    if (agent.phases) {
      Object.assign(copy, { phases: agent.phases.map((phase) => ({ ...phase, agent: copyOf(phase.agent) })) });
    }
    if (agent.tools) {
      copy.tools = Object.fromEntries(Object.entries(agent.tools).map(([name, tool]) => [name, copyOfTool(tool)]));
    }
    return Object.assign(copy, change(copy, agent === top));
  }

  function copyOfTool(tool: Tool): Tool {
    return tool.subAgent ? { ...tool, subAgent: { ...tool.subAgent, agent: copyOf(agentOf(tool.subAgent)) } } : tool;
  }

  return copyOf(top);
}
