/** How each family of models begins a call. A server with no parser for that family passes it on as text. */
const OPENINGS = [
  /<(?:\w{1,12}:)?(?:tool|function)_?(?:calls?|use)>/, // Hermes, Qwen, GLM, Nemotron, MiniMax, Claude
  /<(?:\w{1,12}:)?(?:function|invoke)(?:=| name=)/, // Qwen Coder, Llama 3.1, Claude
  /<\|python_(?:tag|start)\|>|\[(?=[\w-]{1,64}\()/, // Llama 3 and 4
  /\[TOOL_(?:CALLS?|REQUEST)\]/, // Mistral, LM Studio
  /<[|｜](?:tool[_▁]calls?|DSML[|｜])/, // DeepSeek, Kimi, Granite, Gemma 4
  /\bto=functions\./, // gpt-oss
  /```tool_(?:code|call)|<start_function_call>/, // Gemma
  /<\|START_ACTION\|>|\bfunctools(?=\[)/, // Command R, Phi
  /^Action: (?=[\w-]{1,64}\s{1,4}Action Input:)/, // ReAct prompts
];
const TAGGED_OPENING = new RegExp(OPENINGS.map(({ source }) => source).join('|'), 'im');
const JSON_OPENING = /(?:\[\s{0,20})?\{\s{0,20}["']/;

/** A closing tag or special token, or the end of the arguments where the model left the tag out. */
const ENDING = /(?:<[^<>\s]+>|\[(?:\/|END_)\w+\]|\}|[})]\s*\]|(?:["'(]|=[\w.]+)\)+)$/;

const NAME_KEYS = ['name', 'tool', 'tool_name', 'function', 'action'];
const ARGUMENT_KEYS = ['arguments', 'parameters', 'args', 'input', 'tool_input', 'action_input'];
const NAME_FIELD = `["'](?:${NAME_KEYS.join('|')})["']\\s*:\\s*["'](?:functions\\.)?([\\w-]+)["']`;
const JSON_NAME = new RegExp(NAME_FIELD);
const JSON_CALL_START = new RegExp(`^[[\\s]*\\{\\s*${NAME_FIELD}\\s*,\\s*["'](?:${ARGUMENT_KEYS.join('|')})["']`);

const LONGEST_PREFACE = 400;
const EXPLAINS =
  /\b(?:for (?:example|instance)|example:|e\.g\.|(?:looks?|something) like|like (?:this|so)|such as\s*:|(?:format|syntax|markup)(?: is\b|:)|(?:would|might) (?:be|look|write|send|emit)|is (?:written|spelled)|(?:writes|emits|wrote)\b|here(?: is|'s) (?:how|what|an example))/i;
const ANNOUNCES = /\b(?:let me|let's|I will|I'll|I need to|I am going to)\b/i;

/**
 * Whether a reply is a call to one of `toolNames`, written out as text: markup that runs to the end, after at most a
 * short preface. An answer that quotes markup goes on after it, puts it in code, or introduces it as an example.
 */
export function isCallMarkup(reply: string, toolNames: string[], { isCutShort }: { isCutShort: boolean }): boolean {
  const text = reply.trim();
  const start = text.slice(0, LONGEST_PREFACE + 100);
  const [tagAt, jsonAt] = [indexIn(start, TAGGED_OPENING), indexIn(start, JSON_OPENING)];
  const markupAt = Math.min(tagAt, jsonAt);
  if (markupAt > LONGEST_PREFACE) return false;

  const lead = text.slice(0, markupAt);
  const preface = lead.replace(/```\w*\s*$/, '');
  const markup = (text.endsWith('```') ? text.slice(markupAt, -3) : text.slice(markupAt)).trimEnd();
  const isTagged = tagAt <= jsonAt;
  const isCodeSample = isTagged && preface !== lead && preface !== '' && !ANNOUNCES.test(preface);
  if (isCodeSample || EXPLAINS.test(preface)) return false;

  const runsToEnd = ENDING.test(markup.slice(-60)) || (isCutShort && (preface === '' || ANNOUNCES.test(preface)));
  return runsToEnd && (isTagged ? namesInTags(markup) : namesInJson(markup)).some((name) => toolNames.includes(name));
}

const ONLY_ANNOUNCES =
  /^(?:(?:ok(?:ay)?|sure|wait|now|first|next)[,.!]? )*(?:let me|let's|I will|I['’]ll|I need to|I(?: am|['’]m) going to) (?:(?:first|now|just|also|quickly) )*(?:(?:double-)?check|search|look|read|fetch|verify|try|open|call|run|find)\b[^.!?:\n]{0,120}[.!:…]*$/i;

/**
 * Whether a reply is only the sentence that comes before a call, such as "Let me check one more source." A server that
 * enforces `tool_choice: none` by dropping the call leaves just that.
 */
export function onlyAnnouncesCall(reply: string): boolean {
  return reply.length <= LONGEST_PREFACE && ONLY_ANNOUNCES.test(reply.trim());
}

function indexIn(text: string, pattern: RegExp): number {
  return pattern.exec(text)?.index ?? Infinity;
}

/** The tool's name is one of the words before the arguments, or else a field of the JSON within the tags. */
function namesInTags(markup: string): string[] {
  const [beforeArguments = ''] = markup.slice(0, 300).split(/\{|(?<!print)\(|<(?:parameter|arg_key)/);
  return [...beforeArguments.split(/[^\w-]+/), ...(JSON_NAME.exec(markup)?.slice(1) ?? [])];
}

function namesInJson(markup: string): string[] {
  try {
    return namesOfCalls(JSON.parse(markup));
  } catch {
    // Several calls in a row, Python's quotes, or a call that was cut short.
    return JSON_CALL_START.exec(markup)?.slice(1) ?? [];
  }
}

/** A call has a name and arguments, and at most an id and a type besides. Data or a tool's definition has more. */
function namesOfCalls(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(namesOfCalls);
  if (typeof value !== 'object' || value === null) return [];
  const { id: _id, type: _type, index: _index, ...fields } = value as Record<string, unknown>;
  const wrapped = fields.tool_calls ?? fields.tool_call ?? fields.function_call ?? fields.function;
  if (typeof wrapped === 'object') return namesOfCalls(wrapped);

  const name = NAME_KEYS.map((key) => fields[key]).find((field) => typeof field === 'string');
  const isCall = Object.keys(fields).length === 2 && ARGUMENT_KEYS.some((key) => key in fields);
  return isCall && name !== undefined ? [name.replace(/^functions\./, '')] : [];
}
