/**
 * An AI SDK embedding model object of any specification that `ai` 6 or 7 takes. The type is structural so that it does
 * not tie the caller to one version of the provider packages.
 */
export interface EmbeddingModel {
  readonly specificationVersion: 'v2' | 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  readonly maxEmbeddingsPerCall?: number | PromiseLike<number | undefined> | undefined;
  doEmbed(options: { values: string[]; abortSignal?: AbortSignal }): PromiseLike<{ embeddings: number[][] }>;
}

/** Whether `value` is an embedding model object that Timebox can call. */
export function isEmbeddingModel(value: unknown): value is EmbeddingModel {
  const { specificationVersion, doEmbed } = (value ?? {}) as Partial<EmbeddingModel>;
  return typeof specificationVersion === 'string' && typeof doEmbed === 'function';
}
