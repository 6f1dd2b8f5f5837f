// Says which of the package's types each table of the reference describes. It is never run: `read-code.ts` asks the compiler
// for the names that each type here stands for.
import type * as main from 'timebox-agent';
import type * as research from 'timebox-agent/research';
import type * as testing from 'timebox-agent/testing';
import type * as tools from 'timebox-agent/tools';
import type * as worker from 'timebox-agent/worker';
import type * as workflows from 'timebox-agent/workflows';

type Argument<Callback, Index extends number = 0> = Callback extends (...args: infer Args) => unknown
  ? NonNullable<Args[Index]>
  : never;

/** The keys of any member of a union. */
type Keys<Type> = Type extends unknown ? keyof Type & string : never;

/** The same, with a `?` after each optional one. */
type Fields<Type> = Type extends unknown
  ? { [Key in keyof Type & string]: {} extends Pick<Type, Key> ? `${Key}?` : Key }[keyof Type & string]
  : never;

type Agent = Required<main.Agent>;
type Event<Type> = Extract<main.RunEvent, { type: Type }>;
type Common = keyof main.RunEvent;
type StopReason = NonNullable<main.RunStatus['reason']>;

/** By heading of settings.md. */
export interface Settings {
  defineAgent: Keys<Agent>;
  'A phase': Keys<Agent['phases'][number]>;
  'A price': Keys<Agent['prices'][string]>;
  'Model settings': Keys<Agent['modelSettings']>;
  'What callbacks are given': keyof Callbacks;
  defineTool: Keys<main.Tool>;
  'What a tool is given': Keys<main.ToolContext>;
  subAgent: Keys<Argument<typeof main.subAgent, 1>>;
  startTimebox: Keys<Argument<typeof main.startTimebox>>;
  Timebox: Keys<main.Timebox>;
  TimeboxClient: Keys<ConstructorParameters<typeof main.TimeboxClient>[0]>;
  start: Keys<main.RunOptions>;
  RunHandle: Keys<main.RunHandle>;
  'Chat streams': Keys<Argument<main.RunHandle['toUIMessageStream']>>;
  map: Keys<main.BatchOptions>;
  Batch: Keys<main.Batch>;
  list: Keys<main.ListOptions>;
  rateLimit: Keys<main.RateLimitOptions>;
  Stores: Keys<main.Store>;
  timeboxPlugin: Keys<worker.TimeboxPluginOptions>;
  agentRun: Keys<workflows.RunInput>;
  researchAgent: Keys<research.ResearchOptions>;
  documentTools: Keys<Argument<typeof tools.documentTools, 1>>;
  webTools: Keys<Argument<typeof tools.webTools>>;
  'What cite is given': Keys<tools.Reading>;
  connectMcp: Keys<Argument<typeof tools.connectMcp, 1>>;
  'An MCP server': Keys<Argument<typeof tools.connectMcp>['mcpServers'][string]>;
  scriptedModel: Keys<testing.ScriptedTurn>;
  startTestEnvironment: Keys<testing.TestEnvironmentOptions>;
  'A test environment': Keys<testing.TestEnvironment>;
}

/** For each setting of an agent that may be a function: what that function is given. */
export type Callbacks = {
  [Name in keyof Agent as [Argument<Agent[Name]>] extends [never] ? never : Name]: Keys<Argument<Agent[Name]>>;
};

/** By type of event: the fields that are its own. */
export type Events = { [Type in main.RunEvent['type']]: Exclude<Fields<Event<Type>>, Common> };

/** By the other headings of events.md. */
export interface Statuses {
  Events: Common;
  'Kinds of message': Event<'message'>['kind'];
  'Kinds of failure': Event<'model_call_failed'>['failure']['kind'];
  'Why a call was cut': Exclude<Event<'model_call_cut'>['reason'], StopReason>;
  'States of a tool call': main.RunStatus['toolCalls'][number]['state'];
  'The status': Fields<main.RunStatus>;
  Usage: Fields<main.RunStatus['usage']>;
  Time: Fields<main.RunStatus['time']>;
  'A tool call': Fields<main.RunStatus['toolCalls'][number]>;
  "A hook's outcome": Fields<NonNullable<Awaited<ReturnType<main.RunHandle['hooks']>>['deliver']>>;
  "A batch's result": Fields<main.BatchResult>;
  "A batch's status": Fields<Awaited<ReturnType<main.Batch['status']>>>;
}

/** By heading of errors.md. */
export interface Errors {
  Classes: Extract<keyof typeof main, `${string}Error`>;
  'Why a run ended': StopReason;
  'Why an input has no run': Exclude<main.BatchResult['reason'], StopReason | null> | 'invalid_input';
}

/** The values that each entry point exports. */
export interface Exports {
  main: Exclude<keyof typeof main, Errors['Classes']>;
  research: keyof typeof research;
  testing: keyof typeof testing;
  tools: keyof typeof tools;
  worker: keyof typeof worker;
  workflows: keyof typeof workflows;
}
