import type { Model } from '../agent/model.ts';
import type { EmbeddingModel } from './embedding-model.ts';

/** A provider that can be named in `PROVIDER:ID`. */
export interface Provider {
  /** In order of preference. */
  keyVariables: [string, ...string[]];
  keyIsOptional?: boolean;
  urlVariable?: string;
  defaultUrl?: string;
  /** Imports the provider's package only now, since each is slow to load. */
  load(id: string, settings: { baseURL: string; apiKey?: string }): Promise<Model>;
  /** Absent for a provider that has no embedding models. */
  loadEmbedding?(this: void, id: string, settings: { baseURL: string; apiKey?: string }): Promise<EmbeddingModel>;
}

const openai: Provider = {
  keyVariables: ['OPENAI_API_KEY'],
  urlVariable: 'OPENAI_BASE_URL',
  defaultUrl: 'https://api.openai.com/v1',
  async load(id, settings) {
    const { createOpenAI } = await import('@ai-sdk/openai');
    const provider = createOpenAI(settings);
    // Proxies speak Chat Completions, and few speak the Responses API that is the package's default.
    const isOpenAI = /(?:^|\.)api\.openai\.com$/.test(new URL(settings.baseURL).hostname);
    return isOpenAI ? provider(id) : provider.chat(id);
  },
  async loadEmbedding(id, settings) {
    const { createOpenAI } = await import('@ai-sdk/openai');
    return createOpenAI(settings).embeddingModel(id);
  },
};

const anthropic: Provider = {
  keyVariables: ['ANTHROPIC_API_KEY'],
  urlVariable: 'ANTHROPIC_BASE_URL',
  defaultUrl: 'https://api.anthropic.com/v1',
  async load(id, settings) {
    const { createAnthropic } = await import('@ai-sdk/anthropic');
    return createAnthropic(settings)(id);
  },
};

const google: Provider = {
  keyVariables: ['GOOGLE_GENERATIVE_AI_API_KEY', 'GEMINI_API_KEY', 'GOOGLE_API_KEY'],
  defaultUrl: 'https://generativelanguage.googleapis.com/v1beta',
  async load(id, settings) {
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    return createGoogleGenerativeAI(settings)(id);
  },
  async loadEmbedding(id, settings) {
    const { createGoogleGenerativeAI } = await import('@ai-sdk/google');
    return createGoogleGenerativeAI(settings).embeddingModel(id);
  },
};

const openaiCompatible: Provider = {
  keyVariables: ['OPENAI_API_KEY'],
  keyIsOptional: true,
  urlVariable: 'OPENAI_BASE_URL',
  async load(id, settings) {
    const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
    return createOpenAICompatible({ ...settings, name: 'openai-compatible', includeUsage: true })(id);
  },
  async loadEmbedding(id, settings) {
    const { createOpenAICompatible } = await import('@ai-sdk/openai-compatible');
    return createOpenAICompatible({ ...settings, name: 'openai-compatible' }).embeddingModel(id);
  },
};

export const PROVIDERS: ReadonlyMap<string, Provider> = new Map([
  ['openai', openai],
  ['anthropic', anthropic],
  ['google', google],
  ['openai-compatible', openaiCompatible],
]);

/** The part of `PROVIDER:ID` before the colon. */
export function providerNameOf(model: string): string {
  return model.trim().split(':')[0]!;
}
