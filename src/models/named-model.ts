import type { Model } from '../agent/model.ts';
import { invalidInput } from '../core/errors.ts';
import type { EmbeddingModel } from './embedding-model.ts';
import { PROVIDERS, type Provider } from './providers.ts';

export interface NamedModelOptions {
  /** Where the provider's API is, in place of its usual address. */
  baseUrl?: string;
  /** With `false`, a missing key fails the first call instead. Default: `true`. */
  requireKey?: boolean;
}

/** The model that `PROVIDER:ID` names, with its key from the environment. The id may contain colons. */
export async function namedModel(name: string, options: NamedModelOptions = {}): Promise<Model> {
  const { provider, id, settings } = resolveName(name, PROVIDERS, options);
  return provider.load(id, settings);
}

/** The embedding model that `PROVIDER:ID` names. */
export async function namedEmbeddingModel(name: string, options: NamedModelOptions = {}): Promise<EmbeddingModel> {
  const providers = new Map([...PROVIDERS].filter(([, { loadEmbedding }]) => loadEmbedding));
  const { provider, id, settings } = resolveName(name, providers, options);
  return provider.loadEmbedding!(id, settings);
}

function resolveName(
  name: string,
  providers: ReadonlyMap<string, Provider>,
  options: NamedModelOptions,
): { provider: Provider; id: string; settings: Parameters<Provider['load']>[1] } {
  const [, providerName = '', id = ''] = /^([^:]+):(.+)$/.exec(name.trim()) ?? [];
  const provider = providers.get(providerName);
  if (!provider) {
    const known = [...providers.keys()].join(', ');
    throw invalidInput(`Cannot use the model ${JSON.stringify(name)}. Name it as PROVIDER:ID, with one of: ${known}.`);
  }

  const baseURL = resolveBaseUrl(providerName, provider, options.baseUrl);
  const apiKey = provider.keyVariables.map(variable).find(Boolean);
  if (!apiKey && !provider.keyIsOptional && (options.requireKey ?? true)) {
    throw invalidInput(`There is no API key for ${providerName}. Set ${provider.keyVariables[0]}.`);
  }
  return { provider, id: id.trim(), settings: { baseURL, apiKey } };
}

function resolveBaseUrl(providerName: string, provider: Provider, given: string | undefined): string {
  const baseUrl = given ?? variable(provider.urlVariable) ?? provider.defaultUrl;
  if (baseUrl === undefined) {
    throw invalidInput(`There is no base URL for ${providerName}. Pass --base-url, or set ${provider.urlVariable}.`);
  }

  // The messages leave the URL out, since it may hold a credential.
  const source = given === undefined ? provider.urlVariable : 'The base URL';
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw invalidInput(`${source} is not an http or https URL. Write it like http://localhost:11434/v1.`);
  }
  if (url.username || url.password) {
    throw invalidInput(`${source} holds a user name or password. Remove it, and set ${provider.keyVariables[0]}.`);
  }
  return url.href;
}

function variable(name: string | undefined): string | undefined {
  return (name && process.env[name]?.trim()) || undefined;
}
