/**
 * An AI SDK model object of specification v3 (`ai` 6) or v4 (`ai` 7). The type is structural so that it does not tie
 * the caller to one version of the provider packages.
 */
export interface Model {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ stream: unknown }>;
}

/** What an agent's `model` is given, if it is a function that picks the model for each call. */
export interface ModelCall<Context> {
  /** Counts from 1. */
  step: number;
  /** The time left for this kind of call. */
  remainingMs: number;
  isLastTurn: boolean;
  /** The `context` that the run was given. */
  context?: Context;
}

/** Whether `value` is a model object that Timebox can call. */
export function isModel(value: unknown): value is Model {
  const { specificationVersion, doStream } = (value ?? {}) as Partial<Model>;
  return (specificationVersion === 'v3' || specificationVersion === 'v4') && typeof doStream === 'function';
}
