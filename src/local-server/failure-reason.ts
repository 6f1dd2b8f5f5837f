/** A caught value as a short phrase, to be quoted inside a one-line error. */
export function failureReason(error: unknown): string {
  const message = error instanceof Error ? error.message : String(error);
  return message.replaceAll(/\s+/g, ' ').trim().slice(0, 400);
}
