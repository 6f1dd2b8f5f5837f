import { invalidInput } from '../core/errors.ts';
import { clip } from '../core/text.ts';
import type { Agent } from './agent.ts';

/**
 * A run's context as an agent's code gets it: after the agent's `contextSchema`, if it has one. Each caller gets a copy,
 * so a tool that changes it does not change what a later call sees, which a crash would then undo.
 *
 * @throws if the context does not fit the schema.
 */
export async function parseContext({ name, contextSchema }: Agent, context: unknown): Promise<unknown> {
  const value = structuredClone(context);
  if (contextSchema === undefined) return value;
  const { validate } = await import('./validate.ts');
  const checked = await validate(contextSchema, value);
  if ('value' in checked) return checked.value;
  if (value === undefined) throw invalidInput(`Agent "${name}" needs a context. Give the run one.`);
  throw invalidInput(clip(`The context does not fit the schema of agent "${name}": ${checked.why}`, 1000));
}

/** Refuses a context that would not come back from JSON as it went in, such as one that holds a `Date` or a client. */
export function checkIsJson(value: unknown, path = 'context', parents: unknown[] = []): void {
  if (value == null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return;
  const kind = typeof value === 'object' ? (value.constructor?.name ?? 'Object') : typeof value;
  const isPlain = Array.isArray(value) || kind === 'Object';
  if (!isPlain || parents.includes(value)) {
    const what = isPlain ? 'a circular reference' : kind === 'number' ? Number(value) : `of type ${kind}`;
    throw invalidInput(`${clip(path, 200)} is ${what}, which JSON cannot hold. Give an id or a string in its place.`);
  }
  for (const [key, each] of Object.entries(value)) checkIsJson(each, `${path}.${key}`, [...parents, value]);
}
