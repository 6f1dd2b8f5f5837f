/**
 * An AI SDK embedding model object of specification v3 (`ai` 6) or v4 (`ai` 7). The type is structural so that it does
 * not tie the caller to one version of the provider packages.
 */
export interface EmbeddingModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  readonly maxEmbeddingsPerCall?: number | PromiseLike<number | undefined> | undefined;
  doEmbed(options: { values: string[]; abortSignal?: AbortSignal }): PromiseLike<{ embeddings: number[][] }>;
}
