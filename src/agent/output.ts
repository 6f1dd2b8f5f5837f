import { isDeepStrictEqual } from 'node:util';
import type { JSONSchema7, LanguageModelV3CallOptions } from '@ai-sdk/provider';
import { asSchema, jsonSchema, safeParseJSON, type FlexibleSchema, type Schema } from '@ai-sdk/provider-utils';
import type { Agent } from './agent.ts';
import { validate, type Misfit } from './validate.ts';

const NOT_JSON = 'The output schema makes a value that JSON cannot hold, such as a Date. Convert it after the run.';
const AMBIGUOUS = 'The answer holds more than one JSON value. Give one, and nothing else.';
const MOST_CANDIDATES = 1000;

const FENCE = /```\w*[ \t]*(?:\r?\n|$)/;
/** How data begins, be it valid JSON or not. Any other bracket is prose, as in "{name}" or "[see below]". */
const DATA_START = /\{\s*(?:"[^"\n]*"\s*[^\w\s]|['{}/.]|[\w$]+\s*:)|\[\s*(?:["'{[\]/.\d-]|true|false|null|\w+\s*,)/g;

/** What `Output.object()`, `Output.array()` and their kin make, in `ai` 6 and 7. */
interface SdkOutput {
  responseFormat: PromiseLike<LanguageModelV3CallOptions['responseFormat']>;
  parseCompleteOutput(answer: { text: string }, about: object): Promise<unknown>;
}

export function isSdkOutput(value: unknown): value is SdkOutput {
  return typeof Object(value).parseCompleteOutput === 'function';
}

/** The schema of an agent's answer, or `undefined` if the answer is text. */
async function answerSchemaOf({ output }: Agent): Promise<Schema | undefined> {
  if (!isSdkOutput(output)) return output && asSchema(output as FlexibleSchema);
  const format = await output.responseFormat;
  if (format?.type !== 'json') return undefined;
  const { schema, description } = format;
  return jsonSchema(
    { ...(description && { description }), ...schema },
    {
      // An `Output` keeps its schema to itself, and takes only text. It may also unwrap the value, as for an array.
      validate: (written) =>
        output.parseCompleteOutput({ text: JSON.stringify(written) }, { finishReason: 'stop' }).then(
          (value) => ({ success: true, value }),
          (error: Error) => ({ success: false, error }),
        ),
    },
  );
}

/** The JSON Schema that the model is given for its answer, or `undefined` if the answer is text. */
export async function outputSchemaOf(agent: Agent): Promise<JSONSchema7 | undefined> {
  return (await answerSchemaOf(agent))?.jsonSchema;
}

/** Many providers ignore a response format, so the model is told of the schema as well. */
export function withOutputRule(instructions: string | undefined, schema: object | undefined): string | undefined {
  if (schema === undefined) return instructions;
  const rule = `Give your final answer as JSON alone, fitting this JSON Schema:\n${JSON.stringify(schema)}`;
  return instructions ? `${instructions}\n\n${rule}` : rule;
}

/**
 * The value of an answer's text, or in words for the model why it has none. Models wrap JSON in prose and in code
 * fences, so the value may be anywhere in the text, as long as no other value there fits the schema as well.
 */
export async function parseOutput(agent: Agent, text: string): Promise<{ value: unknown } | Misfit> {
  const schema = await answerSchemaOf(agent);
  if (schema === undefined) return { value: text };
  let misfit: Misfit = { problem: 'The answer is not JSON.' };

  for await (const candidates of candidatesIn(text)) {
    if (candidates.length > MOST_CANDIDATES) return { problem: AMBIGUOUS };
    const checked = await Promise.all(
      (await parseEach(candidates)).map(async (written) => ({ written, ...(await validate(schema, written)) })),
    );
    const [fit, ...otherFits] = checked.filter((result) => 'value' in result);
    if (fit) {
      if (otherFits.some((other) => !isDeepStrictEqual(other.written, fit.written))) return { problem: AMBIGUOUS };
      return isJson(fit.value) ? { value: fit.value ?? null } : { problem: NOT_JSON };
    }
    const failed = checked.find((result) => 'why' in result);
    if (failed === undefined) continue;
    misfit = { problem: `The answer does not fit its schema: ${failed.why}` };
    if (failed.hasThrown) misfit.warning = `The output schema threw: ${failed.why}`;
  }
  return misfit;
}

/** The texts that may be the value, in groups, the likeliest first: the whole text, fenced blocks, values in prose. */
async function* candidatesIn(text: string): AsyncGenerator<string[]> {
  if ((await safeParseJSON({ text })).success) return yield [text];
  yield text.split(FENCE).filter((_, index) => index % 2 === 1);
  yield outermostValues(text);
}

/** The longest comes first, so that a misfit is explained for the answer and not for a "[1]" beside it. */
async function parseEach(texts: string[]): Promise<unknown[]> {
  const longestFirst = texts.toSorted((a, b) => b.length - a.length);
  const parsed = await Promise.all(longestFirst.map((text) => safeParseJSON({ text })));
  return parsed.flatMap((result) => (result.success ? [result.value] : []));
}

/** The objects and arrays in prose, valid or not, but never what is nested in one. It reads the text once. */
function outermostValues(text: string): string[] {
  const values = new Set<string>();
  const starts = new RegExp(DATA_START);
  for (let start = starts.exec(text); start; start = starts.exec(text)) {
    const end = endOfValue(text, start.index);
    // An object that never closes is the answer, cut short. One before it would be an example or a draft.
    if (end === undefined) return text[start.index] === '{' ? [] : [...values];
    if (!isMember(text, start.index, end)) values.add(text.slice(start.index, end));
    starts.lastIndex = end;
  }
  return [...values];
}

function endOfValue(text: string, start: number): number | undefined {
  let depth = 0;
  let isInString = false;
  for (let index = start; index < text.length; index++) {
    const character = text[index];
    if (character === '"') isInString = !isInString;
    else if (isInString) index += character === '\\' ? 1 : 0;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return index + 1;
  }
  return undefined;
}

/** A stray brace closes an object early, as in `{"a": 1}, "b": {"n": 4}}`, and its later members then look outermost. */
function isMember(text: string, start: number, end: number): boolean {
  return /":\s*$/.test(text.slice(Math.max(0, start - 20), start)) && /^\s*[,}]/.test(text.slice(end, end + 20));
}

/** The answer reaches the caller as JSON, so anything else would arrive as another type than its schema's. */
function isJson(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object' || value === null) return !['bigint', 'function', 'symbol'].includes(typeof value);
  const isPlain = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return isPlain && Object.values(value).every(isJson);
}
