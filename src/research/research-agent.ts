import { defineAgent, subAgent, TimeboxError, type Agent, type Model, type Tool } from '../index.ts';
import { documentTools, webTools, type Cite } from '../tools/index.ts';
import { isWorthGoingOn, noteInvestigation, notePlan, noteReview, unreachedParts } from './agenda.ts';
import { rankedFindings, readFindings } from './findings.ts';
import {
  forInvestigator,
  forLead,
  forOneLoop,
  forPlanner,
  forReviewer,
  forSmallModel,
  forWriter,
  languageReminder,
  numberedParts,
} from './instructions.ts';
import { chooseMethod, maxResultsFor, METHODS, type Method } from './method.ts';
import { cite, citedTool, saveFinding } from './notebook.ts';
import { writeReport } from './report.ts';

type Tools = Record<string, Tool>;
type DocumentOptions = NonNullable<Parameters<typeof documentTools>[1]>;

/** Options of {@link researchAgent}. */
export interface ResearchOptions {
  /** The model for every phase and sub-agent. */
  model?: Model;
  /** Tried in order when the provider of `model` fails. */
  fallbacks?: Model[];
  /** The budget that its runs will have. Only the choice of method depends on it. */
  budgetMs?: number;
  /** Default: by the model's size and the budget. */
  method?: Method;
  /** Folders and files to search and read. */
  files?: string[];
  /** An AI SDK embedding model, which adds search by meaning to `files`. Their text is sent to its provider. */
  embed?: DocumentOptions['embed'];
  /** Called for each file that cannot be read. */
  onSkipped?(this: void, file: string, reason: string): void;
  /** Whether it may search and read the web, and which private hosts it may read too. Default: no. */
  web?: boolean | { allowHosts?: string[] };
  /** More tools, such as an MCP server's. Each of their results is a source. */
  tools?: Tools;
}

const WITH_TOOLS = { reserve: 'auto', countdown: true, compaction: true, flagRepeats: true } as const;

/** An agent whose output is a Markdown report with checked citations, and whose `partial` is its notes and sources. */
export function researchAgent(options: ResearchOptions = {}): Agent<string> {
  const { files = [], onSkipped, embed } = options;
  return researchAgentOver(options, (label, { maxResults }) =>
    files.length > 0 ? documentTools(files, { cite: label, onSkipped, embed, maxResults }) : {},
  );
}

/**
 * Like `researchAgent`, with the document tools that `documents` makes in place of `files`. Several agents can so share
 * one index.
 */
export function researchAgentOver(
  options: ResearchOptions,
  documents: (cite: Cite, options: { maxResults?: number }) => Tools,
): Agent<string> {
  const method = options.method ?? chooseMethod(options.model, options.budgetMs);
  if (!METHODS.includes(method))
    throw new TimeboxError('invalid_input', `method must be one of ${METHODS.join(', ')}.`);
  const maxResults = maxResultsFor(method);
  return agentForMethod(options, method, { ...documents(cite, { maxResults }), ...otherSources(options) });
}

function agentForMethod({ model, fallbacks }: ResearchOptions, method: Method, tools: Tools): Agent<string> {
  const common: Agent<string> = {
    name: 'research',
    model,
    fallbacks,
    reminder: languageReminder,
    report: async (run) => writeReport(run, { unreached: await unreachedParts(run) }),
  };

  const names = Object.keys(tools);
  if (method === 'small' || names.length === 0) {
    // A small model searches once and then answers, so a draft would nearly double its run. If one is asked for, it
    // comes straight after the first search, since the run may be over long before a fifth of its budget.
    const instructions = forSmallModel(names[0]);
    return defineAgent({ ...common, ...WITH_TOOLS, countdown: false, draftAt: [0, 0.5], instructions, tools });
  }
  const withNotes = { ...tools, save_finding: saveFinding };
  if (method === 'loop')
    return defineAgent({ ...common, ...WITH_TOOLS, draft: 'auto', instructions: forOneLoop, tools: withNotes });

  return defineAgent({ ...common, draft: 'auto', phases: phasesOver(withNotes, names), repeat: isWorthGoingOn });
}

/**
 * The first round plans, investigates and writes. A later one reviews the report, investigates its gaps and revises it.
 */
function phasesOver(tools: Tools, sourceTools: string[]): Agent<string>['phases'] {
  const investigator = defineAgent({
    name: 'investigator',
    ...WITH_TOOLS,
    instructions: forInvestigator,
    tools,
    maxSteps: 40,
    report: noteInvestigation,
  });
  const investigate = subAgent(investigator, {
    description: 'Has one question researched, and gives the report on it.',
  });
  const lead = defineAgent({
    name: 'investigate',
    ...WITH_TOOLS,
    instructions: forLead,
    material: numberedParts,
    tools: { investigate },
    maxSteps: 4,
    maxConcurrentTools: 5,
  });
  // These three have no reserve. Their work is mostly one reply, which a reserve would only cut and start again.
  const planner = defineAgent({
    name: 'plan',
    instructions: () => forPlanner(sourceTools),
    countdown: true,
    report: notePlan,
  });
  const reviewer = defineAgent({
    name: 'review',
    instructions: forReviewer,
    material: rankedFindings,
    countdown: true,
    report: noteReview,
  });
  const writer = defineAgent({
    name: 'write',
    ...WITH_TOOLS,
    reserve: undefined,
    instructions: forWriter,
    material: rankedFindings,
    tools: { read_findings: readFindings },
    maxSteps: 20,
  });
  return [
    { agent: planner, share: 1, rounds: 'first' },
    { agent: reviewer, share: 1, rounds: 'later' },
    { agent: lead, share: 7 },
    { agent: writer, share: 2 },
  ];
}

function otherSources({ web = false, tools = {} }: ResearchOptions): Tools {
  return {
    ...(web && webTools({ ...(web === true ? {} : web), cite })),
    ...Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, citedTool(name, tool)])),
  };
}
