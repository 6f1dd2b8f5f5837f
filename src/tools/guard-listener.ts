import { failureMessage } from '../models/classify-error.ts';
import { rootMessage } from '../core/text.ts';

/**
 * Wraps a user's listener that is called outside any run, where an error would be uncaught and end the process. Its
 * first error becomes a process warning, which Node prints.
 */
export function guardListener<Values extends unknown[]>(
  name: string,
  listener: ((...values: Values) => unknown) | undefined,
): (...values: Values) => void {
  let hasWarned = false;
  return (...values) => {
    new Promise((resolve) => resolve(listener?.(...values))).catch((error: unknown) => {
      if (!hasWarned) process.emitWarning(failureMessage(`${name} threw: ${rootMessage(error)}`), 'TimeboxWarning');
      hasWarned = true;
    });
  };
}
