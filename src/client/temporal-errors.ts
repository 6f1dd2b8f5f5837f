// Recognises the errors of Temporal's client without importing it. That package takes longer to load than all the rest
// of the library, and a program that only defines an agent, or has yet to start its server, should not wait for it.
import type * as Temporal from '@temporalio/client';

type ErrorName = keyof typeof Temporal & `${string}${'Error' | 'Failure'}`;
type ErrorNamed<Name extends ErrorName> = (typeof Temporal)[Name] extends { prototype: infer Instance }
  ? Instance
  : never;

/** Stands for `error instanceof Temporal[name]`. Each of the SDK's error classes has its own name on its prototype. */
export function isTemporalError<Name extends ErrorName>(error: unknown, name: Name): error is ErrorNamed<Name> {
  return error instanceof Error && error.name === name;
}

/** The status code of a gRPC request that failed, or `undefined` for any other error. */
export function grpcCodeOf(error: unknown): number | undefined {
  return error instanceof Error && 'metadata' in error ? (error as { code?: number }).code : undefined;
}
