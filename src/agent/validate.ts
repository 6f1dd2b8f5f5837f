import { TypeValidationError } from '@ai-sdk/provider';
import { asSchema, type FlexibleSchema } from '@ai-sdk/provider-utils';
import { rootMessage } from '../core/text.ts';

/** `hasThrown` is set when the fault is in the schema's own code, such as a transform, and not only in the value. */
type Validated = { value: unknown } | { why: string; hasThrown?: true };

/** Why what a model wrote cannot be used. Both texts may be long, and may hold secrets. */
export interface Misfit {
  /** For the model. */
  problem: string;
  /** For the user, whose schema threw. */
  warning?: string;
}

/**
 * Checks a value against a user's schema, and never rejects. The AI SDK's `safeValidateTypes` reports a schema that
 * throws as a value that does not fit, and throws itself if the error cannot be made JSON.
 */
export async function validate(schema: unknown, value: unknown): Promise<Validated> {
  try {
    const checked = (await asSchema(schema as FlexibleSchema).validate?.(value)) ?? { success: true, value };
    if (checked.success) return { value: checked.value };
    return { why: oneLine(TypeValidationError.isInstance(checked.error) ? checked.error.cause : checked.error) };
  } catch (error) {
    return { why: oneLine(error), hasThrown: true };
  }
}

function oneLine(error: unknown): string {
  return rootMessage(error).replaceAll(/\s+/g, ' ');
}
