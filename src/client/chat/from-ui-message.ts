import { z } from 'zod';
import { maxToolOutputLengthOf } from '../../agent/agent-limits.ts';
import type { Agent } from '../../agent/agent.ts';
import { outputText } from '../../agent/message-text.ts';
import { denialMessage, missingResult } from '../../core/messages.ts';
import { head, quote } from '../../core/text.ts';
import { redactJson } from '../../models/redact.ts';
import { toStoredOutput } from '../../models/stored-output.ts';
import { SAID_PART, type UIMessage } from './ui-message.ts';

/** A model message that has yet to be checked. */
interface LooseMessage {
  role: string;
  content: unknown;
}

const Shape = z.object({ role: z.string(), parts: z.array(z.looseObject({ type: z.string() })) });

const ToolPart = z.looseObject({
  toolCallId: z.string(),
  state: z.string(),
  providerExecuted: z.boolean().nullish(),
  errorText: z.string().nullish(),
  resultProviderMetadata: z.any().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().nullish(), reason: z.string().nullish() }).nullish(),
});

type Part = z.infer<typeof Shape>['parts'][number];
type Call = z.infer<typeof ToolPart> & { toolName: string };

interface Setting {
  /** Absent when the caller knows the agent only by its name. */
  agent?: Agent;
  /** Whether another message follows this one. */
  isPast: boolean;
}

/**
 * Turns a message of `useChat` into model messages. An assistant's holds all the steps of a turn, and so gives several.
 */
export async function fromUIMessage(message: unknown, setting: Setting): Promise<LooseMessage[]> {
  const { role, parts } = Shape.parse(message);
  if (role === 'system') return [{ role, content: parts.map(({ text = '' }) => text).join('') }];
  if (role !== 'assistant') return [{ role, content: parts.flatMap(contentOf) }];

  const steps: Part[][] = [[]];
  for (const part of parts) {
    // A message may have been saved without its `step-start` parts. Text that follows a tool call then starts a new
    // step.
    const isAfterCall = part.type === 'text' && isOwnCall(steps.at(-1)!.at(-1)) && parts[0]?.type !== 'step-start';
    if (['step-start', 'steering-message', SAID_PART].includes(part.type) || isAfterCall) steps.push([]);
    steps.at(-1)!.push(part);
  }
  return (await Promise.all(steps.map((step) => messagesOfStep(step, setting)))).flat();
}

/** A UI message with the secrets removed from its tool parts, as they are from any tool's output. */
export function withoutSecrets(message: UIMessage): UIMessage {
  return { ...message, parts: message.parts.map((part) => (isCall(part) ? redactJson(part) : part)) };
}

async function messagesOfStep(parts: Part[], setting: Setting): Promise<LooseMessage[]> {
  const messages: LooseMessage[] = [];
  const [content, results]: [object[], object[]] = [[], []];
  for (const part of parts) {
    if (part.type === 'steering-message') messages.push(...(await fromUIMessage({ ...part, role: 'user' }, setting)));
    if (part.type === SAID_PART) messages.push({ role: 'user', content: part.data });
    content.push(...contentOf(part));
    if (!isCall(part) || part.state === 'input-streaming') continue;

    const toolName = part.type === 'dynamic-tool' ? String(part.toolName) : part.type.slice('tool-'.length);
    const call = { ...ToolPart.parse(part), toolName };
    const { toolCallId, providerExecuted, approval } = call;
    const { input, callProviderMetadata, resultProviderMetadata = callProviderMetadata } = part;
    const ids = { toolCallId, toolName };
    content.push({ type: 'tool-call', ...ids, input, providerExecuted, providerOptions: callProviderMetadata });

    const output = await outputOf(call, setting);
    if (approval && !call.state.startsWith('output')) {
      const { id: approvalId, approved, reason } = approval;
      content.push({ type: 'tool-approval-request', approvalId, toolCallId });
      if (approved != null) results.push({ type: 'tool-approval-response', approvalId, approved, reason });
    }
    const result = { type: 'tool-result', ...ids, output };
    if (output && !providerExecuted) results.push(result);
    if (providerExecuted && call.state.startsWith('output')) {
      content.push({ ...result, providerOptions: resultProviderMetadata });
    }
  }
  return [
    ...messages,
    { role: 'assistant', content },
    ...(results.length > 0 ? [{ role: 'tool', content: results }] : []),
  ];
}

/** Sources and data parts are for the page, and the model is not sent them. */
function contentOf({ type, providerMetadata: providerOptions, ...part }: Part): object[] {
  if (type === 'text' || type === 'reasoning' || type === 'custom') return [{ ...part, type, providerOptions }];
  if (type !== 'file' && type !== 'reasoning-file') return [];
  return [{ ...part, type, data: part.providerReference ?? part.url, providerOptions }];
}

/**
 * The result that the model is sent for a call. If a user presses Stop, or ignores a request for approval and writes
 * again, every later request has a call with no result. Refusing those requests would end the chat for good, so the
 * model is told what became of the call.
 */
async function outputOf(call: Call, { agent, isPast }: Setting): Promise<object | undefined> {
  const { state, approval, errorText, providerExecuted } = call;
  const error = (value: string): object => ({ type: providerExecuted ? 'error-json' : 'error-text', value });
  if (state === 'output-available') return availableOutputOf(call, agent);
  if (state === 'output-error') return error(errorText ?? 'The call failed.');
  if (state === 'output-denied' || approval?.approved === false)
    return error(denialMessage(approval?.reason ?? undefined));
  if (state === 'approval-requested')
    return isPast ? error(missingResult('not_started', 'approval_timeout')) : undefined;
  if (state === 'input-available' || state === 'approval-responded') {
    return isPast ? error('The outcome of this call is unknown. It may or may not have taken effect.') : undefined;
  }
  throw new Error(`call ${quote(call.toolCallId)} has the unknown state ${quote(state)}`);
}

/**
 * The result of a call that succeeded. The page has all that the tool returned, but the model is sent no more of it
 * than when the tool ran.
 */
async function availableOutputOf(call: Call, agent: Agent | undefined): Promise<object> {
  const { toolCallId, toolName, input, output: value, providerExecuted } = call;
  const tool = Object.hasOwn(agent?.tools ?? {}, toolName) ? agent!.tools![toolName] : undefined;
  const convertedTo: string | undefined = call.resultProviderMetadata?.timebox?.modelOutput;
  let given: object = { type: convertedTo ?? (typeof value === 'string' ? 'text' : 'json'), value };
  try {
    if (!convertedTo)
      given = (await tool?.toModelOutput?.({ toolCallId, input: input as never, output: value })) ?? given;
  } catch {
    // `toModelOutput` may throw on an output that an older version of the tool gave. The raw output is not sent in its
    // place, since it may hold what the tool means to keep from the model.
    given = { type: 'text', value: 'The call succeeded, but its result can no longer be shown.' };
  }
  if (providerExecuted) return given;

  const length = maxToolOutputLengthOf(agent ?? { name: '' });
  const output = toStoredOutput(given, length);
  const text = outputText(output);
  if (output.type !== 'text' || text.length <= length) return output;
  return { type: 'text', value: `${head(text, length)}\n\n[This is the start of ${text.length} characters.]` };
}

function isCall({ type }: Part): boolean {
  return type === 'dynamic-tool' || type.startsWith('tool-');
}

function isOwnCall(part: Part | undefined): boolean {
  return part !== undefined && isCall(part) && !part.providerExecuted;
}
