import { createHash } from 'node:crypto';
import type {
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolResultOutput,
  LanguageModelV3ToolResultPart,
} from '@ai-sdk/provider';
import { outputText, withText } from '../../agent/message-text.ts';
import type { AssistantContent } from './specification-versions.ts';

// The record keeps a conversation as it happened. These functions make the copy that one model is sent. As a
// conversation grows, each must edit its earlier messages in the same way every time: a provider caches the start of a
// prompt, and a start that changed would miss that cache.

type Prompt = LanguageModelV3Prompt;
type UserContent = Extract<LanguageModelV3Message, { role: 'user' }>['content'];

const CARRY_ON = 'Carry on.';
const COMMON_IMAGE = /^image\/(?:png|jpeg|gif|webp)$/;

/**
 * Edits each assistant message. Providers refuse a message that holds only reasoning, so a message that the edit leaves
 * that way is dropped.
 */
export function editAssistantContent(
  prompt: Prompt,
  edit: (parts: AssistantContent, index: number) => AssistantContent,
): Prompt {
  const edited = prompt.flatMap((message, index): Prompt => {
    if (message.role !== 'assistant') return [message];
    const content = edit(message.content, index);
    const isEmptied = content.length < message.content.length && content.every(({ type }) => type === 'reasoning');
    return isEmptied ? [] : [{ ...message, content }];
  });
  return edited.length < prompt.length ? mergeSameRoleMessages(edited) : edited;
}

/** Makes roles alternate again after messages were taken out, as many chat templates demand. */
function mergeSameRoleMessages(prompt: Prompt): Prompt {
  const joined: Prompt = [];
  for (const message of prompt) {
    const last = joined.at(-1);
    if (last?.role === 'user' && message.role === 'user') {
      joined[joined.length - 1] = { ...last, content: joinParts(last.content, message.content) };
    } else if (last?.role === 'assistant' && message.role === 'assistant') {
      joined[joined.length - 1] = { ...last, content: [...last.content, ...message.content] };
    } else {
      joined.push(message);
    }
  }
  return joined;
}

/** Some servers run the texts of a message together, with nothing between them. */
function joinParts(earlier: UserContent, later: UserContent): UserContent {
  const [last, first] = [earlier.at(-1), later[0]];
  if (last?.type !== 'text' || first?.type !== 'text') return [...earlier, ...later];
  return [...earlier.slice(0, -1), { ...last, text: `${last.text}\n\n${first.text}` }, ...later.slice(1)];
}

/**
 * Deals with the calls that a provider ran by itself. Another provider would take one for a call with no result, so
 * it is told the result as text. A call that a pause left with no result can be resumed only by its own provider, and
 * only until the user has spoken in place of that.
 */
export function withoutStrandedCalls(prompt: Prompt, ownsCall: (id: string) => boolean): Prompt {
  const parts = prompt.flatMap((message) => (message.role === 'assistant' ? message.content : []));
  const answered = new Set(parts.flatMap((part) => (part.type === 'tool-result' ? [part.toolCallId] : [])));
  const inputs = new Map(parts.flatMap((part) => (part.type === 'tool-call' ? [[part.toolCallId, part.input]] : [])));
  const lastInterruption = prompt.findLastIndex(
    ({ role }, index) => role === 'user' && prompt[index - 1]?.role === 'assistant',
  );

  let hasLostItsPause = false;
  const edited = editAssistantContent(prompt, (content, index) =>
    content.flatMap((part): AssistantContent => {
      if (part.type === 'tool-result' && !ownsCall(part.toolCallId)) {
        return [{ type: 'text', text: `\n\n${resultAsProse(part, inputs.get(part.toolCallId))}\n\n` }];
      }
      if (part.type !== 'tool-call' || !part.providerExecuted) return [part];
      if (ownsCall(part.toolCallId) && (answered.has(part.toolCallId) || index > lastInterruption)) return [part];
      hasLostItsPause = true;
      return [];
    }),
  );
  return hasLostItsPause ? endingWithUser(edited) : edited;
}

function endingWithUser(prompt: Prompt): Prompt {
  return prompt.at(-1)?.role === 'assistant' ? withText(prompt, CARRY_ON, 'user') : prompt;
}

/**
 * Tells calls and their results as prose, for a request that has no tools. The prose is in the user's messages, since
 * a model imitates what it finds in its own. Reasoning is left out, since its signatures are bound to the calls.
 */
export function withCallsAsText(prompt: Prompt): Prompt {
  const inputs = new Map<string, unknown>();
  const told = withoutStrandedCalls(prompt, () => false).flatMap((message): Prompt => {
    if (message.role === 'tool') {
      return resultsIn(message).map((result) => {
        const text = resultAsProse(result, inputs.get(result.toolCallId));
        return { role: 'user', content: [{ type: 'text', text }, ...imagesIn(result.output)] };
      });
    }
    if (message.role !== 'assistant') return [message];
    for (const part of message.content) if (part.type === 'tool-call') inputs.set(part.toolCallId, part.input);
    const text = message.content.map((part) => (part.type === 'text' ? part.text : '')).join('');
    return text.trim() === '' ? [] : [{ role: 'assistant', content: [{ type: 'text', text }] }];
  });
  return endingWithUser(mergeSameRoleMessages(told));
}

function resultAsProse({ toolName, output }: LanguageModelV3ToolResultPart, input: unknown): string {
  const given = Object.entries(input ?? {}).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  const use = `Earlier, ${toolName} was used${given.length > 0 ? ` with ${given.join(', ')}` : ''}`;
  const verb = output.type.startsWith('error') || output.type === 'execution-denied' ? 'failed' : 'returned';
  return `${use}. It ${verb}:\n${textWithPlaceholders(output, 'follow')}\n(End of what ${toolName} gave.)`;
}

/** The Chat Completions packages send a result's media as JSON text, and one image is then a million characters. */
export function withTextOnlyResults(prompt: Prompt, images: 'follow' | 'omit'): Prompt {
  const edited = prompt.flatMap((message): Prompt => {
    if (message.role !== 'tool') return [message];
    const content = message.content.map((part) =>
      part.type === 'tool-result' && part.output.type === 'content'
        ? { ...part, output: { type: 'text' as const, value: textWithPlaceholders(part.output, images) } }
        : part,
    );
    const shown = images === 'follow' ? resultsIn(message).flatMap(({ output }) => imagesIn(output)) : [];
    return [{ ...message, content }, ...(shown.length > 0 ? [{ role: 'user' as const, content: shown }] : [])];
  });
  return edited.length > prompt.length ? mergeSameRoleMessages(edited) : edited;
}

function textWithPlaceholders(output: LanguageModelV3ToolResultOutput, images: 'follow' | 'omit'): string {
  // Anthropic's search results hold each page encrypted, which is long and which no other reader can use.
  if (output.type === 'json')
    return JSON.stringify(output.value, (key, value) => (key === 'encryptedContent' ? undefined : value));
  if (output.type !== 'content') return outputText(output);
  const lines = output.value.map((item) => {
    if (item.type === 'text') return item.text;
    if (images === 'follow' && imagesIn({ type: 'content', value: [item] }).length > 0)
      return '[An image, shown below.]';
    const kind = item.type.startsWith('image') ? 'An image' : 'A file';
    const type = 'mediaType' in item ? ` (${item.mediaType})` : '';
    const address = 'url' in item && /^https?:/.test(item.url) ? ` at ${item.url}` : '';
    return `[${kind}${type}${address}, which cannot be shown here.]`;
  });
  return lines.join('\n');
}

function imagesIn(output: LanguageModelV3ToolResultOutput): LanguageModelV3FilePart[] {
  if (output.type !== 'content') return [];
  return output.value.flatMap((item) =>
    'data' in item && COMMON_IMAGE.test(item.mediaType)
      ? [{ type: 'file', data: item.data, mediaType: item.mediaType }]
      : [],
  );
}

function resultsIn({ content }: Extract<LanguageModelV3Message, { role: 'tool' }>): LanguageModelV3ToolResultPart[] {
  return content.filter((part) => part.type === 'tool-result');
}

export function hasTextAfterResults(prompt: Prompt): boolean {
  return prompt.some(({ role }, index) => role === 'user' && prompt[index - 1]?.role === 'tool');
}

/** Moves all user text that follows tool results to the end of the last of them. */
export function withTextInResults(prompt: Prompt): Prompt {
  const moved: Prompt = [];
  for (const message of prompt) {
    if (message.role !== 'user' || moved.at(-1)?.role !== 'tool') {
      moved.push(message);
      continue;
    }
    const texts = message.content.map((part) =>
      part.type === 'text' ? part.text : '[A file, which cannot be shown here.]',
    );
    moved.push(...withText(moved.splice(-1), texts.join('\n\n'), 'tool-result'));
  }
  return moved;
}

/**
 * After a fallback the prompt holds ids that another provider made, such as Kimi's `functions.look:0`. Each id that
 * `accepted` does not match is replaced, in its call and its result, by nine characters that no earlier call has.
 */
export function withAcceptedCallIds(prompt: Prompt, accepted: RegExp, mustBeUnique: boolean): Prompt {
  const originalOf = new Map<string, string>();
  const sentAs = new Map<string, string>();

  function allocate(original: string): void {
    const isFree = (id: string): boolean => !originalOf.has(id) || (!mustBeUnique && originalOf.get(id) === original);
    let id = original;
    for (let salt = originalOf.size; !accepted.test(id) || !isFree(id); salt++) {
      id = createHash('sha256').update(`${salt} ${original}`).digest('hex').slice(0, 9);
    }
    originalOf.set(id, original);
    sentAs.set(original, id);
  }

  return prompt.map((message) => {
    if (message.role !== 'assistant' && message.role !== 'tool') return message;
    const content = message.content.map((part) => {
      if (part.type === 'tool-call' && !part.providerExecuted) allocate(part.toolCallId);
      return 'toolCallId' in part ? { ...part, toolCallId: sentAs.get(part.toolCallId) ?? part.toolCallId } : part;
    });
    return { ...message, content } as LanguageModelV3Message;
  });
}
