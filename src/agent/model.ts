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

/** Picks the model for a call. `step` counts from 1, and `remainingMs` is the time left for this kind of call. */
export type ModelRouter<Context = any> = (call: {
  step: number;
  remainingMs: number;
  isLastTurn: boolean;
  context: Context;
}) => Model;

/** Whether `value` is a model object that Timebox can call. */
export function isModel(value: unknown): value is Model {
  const { specificationVersion, doStream } = (value ?? {}) as Partial<Model>;
  return (specificationVersion === 'v3' || specificationVersion === 'v4') && typeof doStream === 'function';
}
