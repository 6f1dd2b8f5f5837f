import type { LanguageModelV3CallOptions, LanguageModelV3Message } from '@ai-sdk/provider';
import type { Prices } from '../core/allowance.ts';
import type { Duration } from '../core/duration.ts';
import type { MessagePlacement } from '../core/policy.ts';
import type { RunResult } from '../core/run-status.ts';
import type { ArtifactReader, DeliveryContext, HookContext } from './hooks.ts';
import type { Model, ModelCall } from './model.ts';

type ModelSettings = Omit<
  LanguageModelV3CallOptions,
  'prompt' | 'tools' | 'toolChoice' | 'responseFormat' | 'abortSignal' | 'includeRawChunks'
> & {
  /** How much the model reasons. Only the models of `ai` 7 read it. */
  reasoning?: 'provider-default' | 'none' | 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
};

/** A Standard Schema (Zod, Valibot, ArkType) or an AI SDK `jsonSchema()` that gives a `Value`. */
type SchemaOf<Value> = { '~standard': { types?: { output: Value } | undefined } } | { _type: Value };

/** What `instructions`, `report` and the like are told of their run. */
export interface RunView<Context = unknown> {
  /** A child's id is its parent's, a colon and the id of its call, as in `run:3.1`. */
  runId: string;
  /** What the run was asked. For a phase, the reports before it follow the task. */
  prompt: string;
  artifacts: ArtifactReader;
  context: Context;
}

/** What `report` is given. */
interface ReportView<Context> extends RunView<Context>, Pick<ToolContext, 'saveArtifact'> {
  result: RunResult;
  /** Set when `result` holds a draft, and the run goes on. */
  isDraft?: boolean;
}

/** `View` with only the fields in `Needed` required. */
type AtLeast<View, Needed extends keyof View> = Pick<View, Needed> & Partial<View>;

/** A function whose parameters are compared as a method's are, so that one which asks for more or for less still fits. */
type Callback<Given extends unknown[], Result> = { call(...given: Given): Result }['call'];

/** What `repeat` is given. */
interface RoundView<Context> extends RunView<Context> {
  /** The round that would go on, from 2, and the name of the agent whose phase would start. */
  round: number;
  phase: string;
  /** The latest answer, and then what each phase has reported since. */
  reports: { phase: string; text: string }[];
  /** Time to the deadline, or `Infinity` without one. */
  remainingMs: number;
}

/** One of several agents that work in turn. */
interface Phase<Output = unknown> {
  agent: Agent<Output>;
  /** Its part of the budget, in proportion to the other phases' shares. */
  share: number;
  /** With `repeat`: limits it to the first round, or to the later ones. The last phase is in every round. */
  rounds?: 'first' | 'later';
}

/** A model, its instructions and tools, and the limits that it works within. It is plain data: spread it to vary it. */
export interface Agent<Output = unknown, Schemas = Record<string, any>, Context = any> {
  /** What runs call it by. Only this crosses Temporal. */
  name: string;
  /**
   * Any AI SDK model object, or a function that picks one for each call. A sub-agent or a phase without one uses its
   * parent's, and the command's `--model` supplies one too.
   */
  model?: Model | Callback<[call: ModelCall<NoInfer<Context>>], Model>;
  /** Tried in order when a provider fails. Each step begins with `model` again, unless that keeps failing. */
  fallbacks?: Model[];
  /** Sent to the provider with every call: `temperature`, `maxOutputTokens`, `providerOptions` and the like. */
  modelSettings?: ModelSettings;
  /** The system prompt, or a function that makes it. Like the tools' definitions, it is fixed as a run starts. */
  instructions?: string | Callback<[run: AtLeast<RunView<NoInfer<Context>>, 'artifacts'>], string | Promise<string>>;
  /**
   * Entries that follow the instructions, best first. The model gets the first that fit in 120,000 characters, and fewer
   * each time that its provider says that the request is too long.
   */
  material?(run: RunView<NoInfer<Context>>): string[] | Promise<string[]>;
  /**
   * A sentence that ends the run's own messages to the model: the countdown, the notice, and the call for a draft or a last
   * turn. Phases and sub-agents that have none use it too.
   */
  reminder?: string | ((run: RunView<NoInfer<Context>>) => string);
  /** Whether the model is told when it repeats a tool call, also with trivial differences. Default: false. */
  flagRepeats?: boolean;
  /** The tools that the model may call, by name. The AI SDK's tools fit as they are. */
  tools?: { [Name in keyof Schemas]: Tool<Schemas[Name], NoInfer<Context>> };
  /** Types and checks the `context` that each run is given. Without it, a run may have any context, or none. */
  contextSchema?: SchemaOf<Context>;
  /** Makes the answer a validated JSON value. It takes a schema, or the AI SDK's `Output.object()` and its kin. */
  output?: SchemaOf<Output> | { parseCompleteOutput(answer: { text: string }, about: never): Promise<Output> };
  /** Agents that work in turn under one budget, in place of instructions and tools. The last gives the answer. */
  phases?: readonly [...Phase[], Phase<Output>];
  /**
   * Makes the phases repeat in rounds, while another fits the budget. It is asked before each phase of a later round, and
   * `false` completes the run with the latest answer.
   */
  repeat?(run: RoundView<NoInfer<Context>>): boolean | Promise<boolean>;
  /** With `repeat`: the most rounds, the first included. Default: 10. */
  maxRounds?: number;
  /** After these steps, one call with tools off concludes. Default: 250. */
  maxSteps?: number;
  /** How many of one step's tool calls run at once. Default: 8. */
  maxConcurrentTools?: number;
  /**
   * Requests to one model for one step, the first included. Default: 5, except that a run with a deadline retries a
   * provider's transient failures until then.
   */
  maxAttempts?: number;
  /** The longest that one model call may take, from connecting to its last byte. Default: 10 minutes. */
  modelTimeout?: Duration;
  /** The longest wait for a reply's first content. Default: none. */
  firstContentTimeout?: Duration;
  /** The longest wait for more content, once some has come. Default: none. */
  stallTimeout?: Duration;
  /** The longest that one tool call may take, unless the tool has a `timeout`. Default: 5 minutes. */
  toolTimeout?: Duration;
  /** The most characters of a tool's output that the model gets at a time. Default: 32,000. */
  maxToolOutputLength?: number;
  /** The notice is given when less than this share of the budget is left. Default: 0.2. */
  softRatio?: number;
  /** The text of the notice, or `false` for none. Default: `TIME_BUDGET_NOTICE`. */
  notice?: string | false;
  /**
   * Where the run's own messages go after tool results. Default: the countdown in the last result, and the others in a
   * user message, unless the provider refuses one there.
   */
  messagePlacement?: MessagePlacement;
  /** Time held back for a last turn with tools off: a duration, or `'auto'` to size it for the answer. */
  reserve?: Duration | false;
  /** Whether the model is told the time left at each step. */
  countdown?: boolean;
  /** Whether a run with a deadline writes drafts of its answer. With `'auto'`, if its budget is 5 minutes or more. */
  draft?: boolean | 'auto';
  /** The shares of the budget at which a draft is due. Default: `[0.2, 0.6]`. */
  draftAt?: readonly number[];
  /** Input and output tokens, children's included. */
  maxTokens?: number;
  /** In the currency of `prices`, children's included. */
  maxCost?: number;
  /** The price of a million tokens, by model id. Children use them too. */
  prices?: Prices;
  /** Ends a run that makes no progress for this long. */
  idleTimeout?: Duration;
  /** The longest wait for an approval. Default: as long as the run has. */
  approvalTimeout?: Duration;
  /** How many levels of sub-agents there may be below this agent. Default: 3. */
  maxDepth?: number;
  /** Summarises older steps when the provider says that they are too long, or near a `contextWindow` in tokens. */
  compaction?: boolean | { contextWindow: number };
  /**
   * Makes the text that the caller gets: the run's `output`, or its `partial` if it has no answer. It runs as the run
   * ends, so at a cutoff it has about a second. If it throws, the model's own text stands. It also
   * runs on each draft, with `isDraft` set and the `result` that the run would have if the draft were its answer.
   */
  report?(run: AtLeast<ReportView<NoInfer<Context>>, 'result' | 'artifacts'>): string | Promise<string>;
  /** Runs at most once, after a run that completed. It does not delay the result. */
  onComplete?(run: HookContext<NoInfer<Output>, NoInfer<Context>>): unknown;
  /** Runs after every ending, and again if its worker dies. It does not delay the result. */
  cleanup?(run: HookContext<unknown, NoInfer<Context>>): unknown;
  /**
   * Hands the result on, after every ending. It is called again, with growing waits, while it throws or returns a
   * `Response` that is not `ok`, so the receiver may get a result twice. It delays neither the result nor the other hooks.
   */
  deliver?(run: DeliveryContext<NoInfer<Output>, NoInfer<Context>>): unknown;
  /** How long `deliver` is retried, from its first attempt, up to 7 days. Default: 24 hours. */
  retryDeliveryFor?: Duration;
  /** The longest that a hook, or one attempt at `deliver`, may take, up to 10 minutes. Default: 30 seconds. */
  hookTimeout?: Duration;
}

/**
 * An agent as it is written, in `defineAgent`. A run gives each callback every field of its argument, so here none needs a
 * check. `Agent` has some as optional, so that a test which calls a callback need only give those that it uses.
 */
export interface AgentDefinition<Output = unknown, Schemas = Record<string, any>, Context = any> extends Agent<
  Output,
  Schemas,
  Context
> {
  model?: Model | ((call: Required<ModelCall<NoInfer<Context>>>) => Model);
  instructions?: string | ((run: RunView<NoInfer<Context>>) => string | Promise<string>);
  tools?: { [Name in keyof Schemas]: ToolDefinition<Schemas[Name], NoInfer<Context>> };
  report?(run: ReportView<NoInfer<Context>>): string | Promise<string>;
  onComplete?(run: Required<HookContext<NoInfer<Output>, NoInfer<Context>>>): unknown;
  cleanup?(run: Required<HookContext<unknown, NoInfer<Context>>>): unknown;
}

/**
 * The second argument of a tool's `execute`. It holds all that the AI SDK passes there. A run gives the optional fields
 * too, and inside `defineTool` and `defineAgent` they are typed so. A function written apart can take `Required<ToolContext>`.
 */
export interface ToolContext<Context = any> {
  /** Aborts at the call's timeout, at the reserve or the deadline, and when the run is cancelled or told to finish. */
  abortSignal: AbortSignal;
  /** The id that the model gave this call. */
  toolCallId: string;
  /** The messages that the model had seen when it made this call. */
  messages: LanguageModelV3Message[];
  /** The `context` that the run was given, or `undefined`. The model never sees it. */
  context: Context;
  /** The same, under the name that the tools of `ai` 6 read. */
  experimental_context?: Context;
  /** The same for every attempt at this call, and for no other call. Pass it to services that take one. */
  idempotencyKey: string;
  /** Time left for the run's work, which ends at the reserve, or `Infinity` without a deadline. */
  remainingMs(this: void): number;
  /** Time until `abortSignal` aborts: the tool's timeout or `remainingMs()`, whichever ends first. */
  callRemainingMs(this: void): number;
  /** Waits, but rejects as soon as `abortSignal` aborts, so it never passes the deadline. */
  sleep(this: void, ms: number): Promise<void>;
  /** Tells a run with an `idleTimeout` that this call is getting somewhere. It moves no deadline. */
  reportProgress(this: void): void;
  /** The run that makes this call. */
  runId?: string;
  /** The files that the run at the top, and all below it, have saved. */
  artifacts?: ArtifactReader;
  /** Saves a file durably, in the record of the run at the top. Saving a name again replaces it. */
  saveArtifact(this: void, name: string, data: string | Uint8Array): Promise<void>;
}

/** The type that a Standard Schema (Zod, Valibot, ArkType) or an AI SDK `jsonSchema()` validates. */
type Infer<Schema> = Schema extends { '~standard': { types?: { output: infer Value } | undefined } }
  ? Value
  : Schema extends { _type: infer Value } | (() => { _type: infer Value })
    ? Value
    : never;

/** The rules of `ai` 6 and 7 both fit. */
type ApprovalRule<Input, Context> = Callback<
  [input: Input, call: Pick<ToolContext<Context>, 'toolCallId' | 'messages' | 'context' | 'experimental_context'>],
  boolean | PromiseLike<boolean>
>;

/** An AI SDK tool, with a richer context and a few more settings. */
export interface Tool<Schema = any, Context = any> {
  /** A function, as in `ai` 7, is called once, as a run starts. */
  description?: string | ((options: { context: any }) => string);
  /** A Standard Schema or an AI SDK `jsonSchema()`. A call whose input does not fit is not run, and the model is told why. */
  inputSchema: Schema;
  /** Returns the result, or yields results of which the last counts. Only a provider's own tools go without it. */
  execute?(input: Infer<Schema>, context: ToolContext<Context>): unknown;
  /** Turns what `execute` gave into what the model reads, such as `{ type: 'text', value }` or content with images. */
  toModelOutput?(call: { toolCallId: string; input: Infer<Schema>; output: any }): object | PromiseLike<object>;
  /** Passed to the provider, as in the AI SDK. So are `inputExamples` and `providerOptions`. */
  strict?: boolean;
  inputExamples?: { input: unknown }[];
  providerOptions?: Record<string, object>;
  /** The longest that one call may take. Default: the agent's `toolTimeout`. */
  timeout?: Duration;
  /** Whether a call may run again, with the same `idempotencyKey`, after its worker died. Default: false. */
  idempotent?: boolean;
  /** Whether a call waits for a person's approval. A function that throws counts as yes. */
  needsApproval?: boolean | ApprovalRule<Infer<Schema>, Context>;
  /** Set by `subAgent()`. */
  subAgent?: { agent: Agent | (() => Agent); budget?: Duration };
}

/** A tool as it is written, in `defineTool` or `defineAgent`. See `AgentDefinition`. */
export interface ToolDefinition<Schema = any, Context = any> extends Tool<Schema, Context> {
  execute?(
    input: Infer<Schema>,
    context: ToolContext<Context> & Pick<RunView<Context>, 'runId' | 'artifacts'>,
  ): unknown;
}
