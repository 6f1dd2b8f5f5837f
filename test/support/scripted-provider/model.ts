import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import type { Format } from './script.ts';

/** The API key that scripted models send. */
export const SCRIPTED_KEY = 'sk-scripted-5f1c9a7e3b2d4086';

/** A model object for the scripted provider at `baseURL`, which may run in another process. */
export function scriptedModel(baseURL: string, format: Format = 'openai-chat'): LanguageModelV3 {
  const settings = { baseURL, apiKey: SCRIPTED_KEY };
  switch (format) {
    case 'openai-chat':
      return createOpenAI(settings).chat('gpt-4.1');
    case 'openai-responses':
      return createOpenAI(settings).responses('gpt-5');
    case 'anthropic':
      return createAnthropic(settings)('claude-sonnet-4-5');
    case 'gemini':
      return createGoogleGenerativeAI(settings)('gemini-2.5-pro');
  }
}

/** A model of `@ai-sdk/openai-compatible`, which speaks the `openai-chat` format under any provider's name. */
export function compatibleModel(baseURL: string, name = 'local', modelId = 'scripted'): LanguageModelV3 {
  return createOpenAICompatible({ baseURL, apiKey: SCRIPTED_KEY, name, includeUsage: true })(modelId);
}
