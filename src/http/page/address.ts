/** The page's own links. All that a view depends on is after the `#`, so that any view can be reloaded or shared. */

export function listAddress(filters: URLSearchParams | Record<string, string> = {}): string {
  return `#${new URLSearchParams(filters).toString()}`;
}

export function runAddress(runId: string): string {
  return `#run=${encodeURIComponent(runId)}`;
}

/** The form, empty or filled in from an earlier run. */
export function askAddress(from?: { how: 'resume' | 'again'; runId: string }): string {
  return from ? `#ask&${from.how}=${encodeURIComponent(from.runId)}` : '#ask';
}

/** `query` with those of `more` that have a value. */
export function withParameters(query: URLSearchParams, more: Record<string, string | null>): URLSearchParams {
  const given = Object.entries(more).filter((entry): entry is [string, string] => !!entry[1]);
  return new URLSearchParams([...query, ...given]);
}
