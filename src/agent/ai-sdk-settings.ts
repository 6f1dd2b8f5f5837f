import { quote } from '../core/text.ts';

/**
 * How to say in Timebox what a setting of the AI SDK says. Each names the place, the agent or `start`, since the setting
 * may have been given to either. Only numbers and names are ever repeated from a value: headers and options hold keys.
 */
type Advice = string | ((value: any) => string);

const onAgent = (setting: string): string => `On the agent, write ${setting}.`;
const none = (instead: string): string => `There is no counterpart. ${instead}`;
const fromEvents = (types: string): string => `Read ${types} from run.events().`;
const numberOr = (value: unknown, example: string): string => (Number.isFinite(value) ? String(value) : example);

function inModelSettings(name: string, show = (value: unknown) => numberOr(value, '…')): Advice {
  return (value) => onAgent(`modelSettings: { ${name}: ${show(value)} }`);
}

const SET_ON_AGENT = 'Set it on the agent. To vary it for one run, start { ...agent } with the change.';
const CONTEXT =
  'Pass one JSON value as start(agent, { context }). Tools get all of it, as context and experimental_context.';
const ACTIVE_TOOLS = 'Give the agent only those tools. To vary them for one run, start { ...agent, tools }.';
const PREPARE_STEP =
  "To choose a model for each step, make the agent's model a function of { step }. To change tools or instructions on the way, use phases. To shorten the conversation, set compaction. To edit a request, wrap the model with wrapLanguageModel().";
const ON_FINISH =
  "Use the agent's onComplete or deliver hook, or await run.result(). To save a chat, use run.toUIMessageStreamResponse({ onFinish }).";
const TELEMETRY = 'Remove it, and set OTEL_EXPORTER_OTLP_ENDPOINT. Every run is then traced.';
const REPAIR = none('Remove it. The model is told why its call does not fit, and tries again.');
const RAW = none('To see raw requests and replies, give the provider a fetch of your own.');
const ON_START = fromEvents('run_started');
const ON_CALL_START = fromEvents('model_call_started');
const ON_CALL_END = fromEvents('model_call_succeeded');
const ON_STEP_END = fromEvents('model_call_succeeded and tool_call_ended');
const ON_TOOL_START = fromEvents('tool_call_started');
const ON_TOOL_END = fromEvents('tool_call_ended');

/** Every setting of `streamText`, `generateText` and `ToolLoopAgent` in `ai` 6 and 7. A test holds it to their types. */
export const AI_SDK_SETTINGS = {
  model: SET_ON_AGENT,
  tools: SET_ON_AGENT,
  instructions: SET_ON_AGENT,
  output: SET_ON_AGENT,
  experimental_output: 'On the agent, call it output.',
  system: 'On the agent, call it instructions.',
  id: (id) => `${onAgent(`name: ${typeof id === 'string' ? quote(id) : '…'}`)} A run's id is an option of start.`,
  prompt: 'Pass it as start(agent, { prompt }).',
  messages: 'Pass them as start(agent, { messages }).',
  allowSystemInMessages: none('Remove it. System messages are always allowed.'),

  maxOutputTokens: inModelSettings('maxOutputTokens'),
  temperature: inModelSettings('temperature'),
  topP: inModelSettings('topP'),
  topK: inModelSettings('topK'),
  presencePenalty: inModelSettings('presencePenalty'),
  frequencyPenalty: inModelSettings('frequencyPenalty'),
  seed: inModelSettings('seed'),
  stopSequences: inModelSettings('stopSequences', () => '[…]'),
  reasoning: inModelSettings('reasoning', (level) => (typeof level === 'string' ? quote(level) : '…')),
  headers: inModelSettings('headers', () => '{ … }'),
  providerOptions: inModelSettings('providerOptions', () => '{ … }'),

  stopWhen: adviceOnStopWhen,
  timeout: adviceOnTimeout,
  maxRetries: (retries) =>
    `${onAgent(`maxAttempts: ${Number.isInteger(retries) ? retries + 1 : '…'}`)} It counts the first request too.`,
  streamRetries: "Remove it. A stream that breaks is retried, within the agent's maxAttempts.",
  abortSignal:
    "A run outlives its caller. For a time limit, pass start a budget. To stop a run on a signal: signal.addEventListener('abort', () => run.cancel().catch(() => {})).",

  toolChoice: adviceOnToolChoice,
  activeTools: ACTIVE_TOOLS,
  experimental_activeTools: ACTIVE_TOOLS,
  toolOrder: "Tools are sent in the order of the keys of the agent's tools, so write them in that order.",
  toolCallConcurrency: (count) => onAgent(`maxConcurrentTools: ${numberOr(count, '…')}`),
  toolApproval: 'Set needsApproval on each tool, as true or a function, and answer with run.approve() or run.deny().',
  experimental_toolApprovalSecret:
    'Remove it. A call that waits for approval stays in the run, where no client can change it.',
  repairToolCall: REPAIR,
  experimental_repairToolCall: REPAIR,
  experimental_refineToolInput:
    "Refine the input in the tool's inputSchema, as with Zod's overwrite(), or in its execute.",
  experimental_toolCallers: none('The model can call every tool that the agent has.'),
  experimental_sandbox: none("Open the sandbox in the tool's execute, by an id in the run's context."),

  experimental_context: CONTEXT,
  runtimeContext: CONTEXT,
  toolsContext: CONTEXT,
  options: CONTEXT,
  callOptionsSchema: 'On the agent, call it contextSchema, and pass the options as start(agent, { context }).',
  prepareCall: "Make the agent's instructions or model a function of { context }, or make an agent for each run.",
  prepareStep: PREPARE_STEP,
  experimental_prepareStep: PREPARE_STEP,
  experimental_steering: 'Call run.say(text), which adds a message before the next model call.',
  experimental_download: none('Download the file yourself, and put its bytes in the message.'),
  experimental_transform: none('Pipe run.toUIMessageStream() through a TransformStream of your own.'),

  onFinish: ON_FINISH,
  onEnd: ON_FINISH,
  onError: "Await run.result(), whose reason and error say what failed, or use the agent's cleanup hook.",
  onAbort: "Await run.result(), whose status says how the run ended, or use the agent's cleanup hook.",
  onWarning: "Read warnings from the run's status, or warning from run.events().",
  onChunk: 'Read run.toUIMessageStream(), or text from run.events().',
  onStart: ON_START,
  experimental_onStart: ON_START,
  onStepStart: ON_CALL_START,
  experimental_onStepStart: ON_CALL_START,
  onStepFinish: ON_STEP_END,
  onStepEnd: ON_STEP_END,
  onStepError: fromEvents('model_call_failed'),
  onLanguageModelCallStart: ON_CALL_START,
  experimental_onLanguageModelCallStart: ON_CALL_START,
  onLanguageModelCallEnd: ON_CALL_END,
  experimental_onLanguageModelCallEnd: ON_CALL_END,
  onToolExecutionStart: ON_TOOL_START,
  experimental_onToolCallStart: ON_TOOL_START,
  onToolExecutionEnd: ON_TOOL_END,
  experimental_onToolCallFinish: ON_TOOL_END,

  telemetry: TELEMETRY,
  experimental_telemetry: TELEMETRY,
  include: RAW,
  experimental_include: RAW,
  includeRawChunks: RAW,
  _internal: none('Remove it.'),
} satisfies Record<string, Advice>;

/** Our way of saying a setting of the AI SDK, in whole sentences, or `undefined` if `key` is none of its settings. */
export function adviceOnAiSdkSetting(key: string, value?: unknown): string | undefined {
  if (!Object.hasOwn(AI_SDK_SETTINGS, key)) return undefined;
  const advice: Advice = AI_SDK_SETTINGS[key as keyof typeof AI_SDK_SETTINGS];
  return typeof advice === 'string' ? advice : advice(value);
}

function adviceOnStopWhen(value: unknown): string {
  const counts = [value].flat().map(stepCountOf);
  const known = counts.filter((count) => count !== undefined);
  const limit = onAgent(`maxSteps: ${known.length > 0 ? Math.min(...known) : '…'}`);
  if (known.length > 0 && known.length === counts.length) return limit;
  return `${limit} Other conditions have no counterpart: a run ends when the model answers, or at its budget, maxTokens or maxCost. For a final value, set output. To end a run from outside, call run.finish().`;
}

const MOST_STEPS_TRIED = 10_000;

/**
 * The number in `stepCountIs(n)`, which the condition gives up only by being tried. A condition of the user's own could
 * have effects, so only one with the AI SDK's source is called.
 */
function stepCountOf(condition: unknown): number | undefined {
  if (typeof condition !== 'function' || !/^\(\{ steps \}\) => steps\.length === stepCount$/.test(String(condition))) {
    return undefined;
  }
  for (let length = 1; length <= MOST_STEPS_TRIED; length++) if (condition({ steps: { length } })) return length;
  return undefined;
}

const AGENT_TIMEOUTS = {
  stepMs: 'modelTimeout',
  firstChunkMs: 'firstContentTimeout',
  chunkMs: 'stallTimeout',
  toolMs: 'toolTimeout',
};

function adviceOnTimeout(value: unknown): string {
  const given: Record<string, unknown> = typeof value === 'object' && value !== null ? { ...value } : {};
  const ofAgent = Object.entries(AGENT_TIMEOUTS)
    .filter(([theirs]) => given[theirs] !== undefined)
    .map(([theirs, ours]) => `${ours}: ${numberOr(given[theirs], '…')}`);
  const others = [
    ...(ofAgent.length > 0 ? [onAgent(ofAgent.join(', '))] : []),
    ...(given.tools === undefined ? [] : ['Give each tool a timeout of its own.']),
  ];
  const total = `Pass it as start(agent, { budget: ${numberOr(given.totalMs ?? value, '…')} }).`;
  return (given.totalMs === undefined && others.length > 0 ? others : [total, ...others]).join(' ');
}

function adviceOnToolChoice(choice: unknown): string {
  if (choice === 'auto') return 'Remove it. The model always chooses.';
  if (choice === 'none') return 'Give the agent no tools.';
  return none(
    "The model always chooses, since a run ends when it answers. Ask for the tool in the agent's instructions, or set output to get a value of a fixed shape.",
  );
}
