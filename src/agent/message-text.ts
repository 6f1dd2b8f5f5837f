import type { LanguageModelV3Message, LanguageModelV3ToolResultOutput } from '@ai-sdk/provider';
import type { MessagePlacement } from '../core/policy.ts';

/**
 * Adds user text to a conversation, in a form that every provider takes: never a system message, and never two user
 * messages in a row. It changes only a last message, to which no reply has been committed.
 */
export function withText(
  messages: LanguageModelV3Message[],
  text: string,
  placement: MessagePlacement,
): LanguageModelV3Message[] {
  const last = messages.at(-1);
  if (last?.role === 'user') {
    return messages.with(-1, { ...last, content: [...last.content, { type: 'text', text }] });
  }
  const result = last?.role === 'tool' && placement === 'tool-result' ? last.content.at(-1) : undefined;
  if (last?.role === 'tool' && result?.type === 'tool-result') {
    const content = last.content.with(-1, { ...result, output: withOutputText(result.output, text) });
    return messages.with(-1, { ...last, content });
  }
  return [...messages, { role: 'user', content: [{ type: 'text', text }] }];
}

/** A tool's output with `text` after it. */
export function withOutputText(output: LanguageModelV3ToolResultOutput, text: string): LanguageModelV3ToolResultOutput {
  if (output.type === 'content') return { ...output, value: [...output.value, { type: 'text', text }] };
  const type = output.type.startsWith('error') ? 'error-text' : 'text';
  return { type, value: `${outputText(output)}\n\n${text}` };
}

/** A tool's output as a model reads it, less any media. */
export function outputText(output: LanguageModelV3ToolResultOutput): string {
  if (output.type === 'execution-denied') return output.reason ?? '';
  if (output.type === 'text' || output.type === 'error-text') return output.value;
  if (output.type !== 'content') return JSON.stringify(output.value);
  return output.value.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n');
}
