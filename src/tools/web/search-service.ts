export const RESULTS_PER_PAGE = 10;

export interface SearchResult {
  url: string;
  title?: string | null;
  snippet?: string | null;
}

export interface SearchPage {
  results: SearchResult[];
  hasMore: boolean;
}

export interface SearchRequest {
  url: URL;
  headers?: Record<string, string>;
  /** Makes the request a POST. */
  json?: object;
}

export interface SearchReply {
  status: number;
  headers: Record<string, string>;
  /** `undefined` if the body was not JSON. */
  json: unknown;
}

/** What a service said was wrong, and what the user can do about it. */
interface Complaint {
  detail?: string;
  fix?: string;
  /** Whether the reply means "ask again later". Default: whether it is a 429. */
  isBusy?: boolean;
  /** The wait asked for, where the service has its own way to say it. */
  waitMs?: number;
}

/** One search API's wire format. It does no I/O. */
export interface SearchService {
  name: string;
  /** What the model is told that it searches. */
  covers: string;
  urlSetting: string;
  maxQueryLength: number;
  maxQueryWords?: number;
  maxConcurrentRequests?: number;
  request(query: string, page: number): SearchRequest;
  /** `undefined` if the reply has nothing to add to its status. */
  complaint(reply: SearchReply): Complaint | undefined;
  /** `undefined` if the JSON is not this service's. */
  results(json: unknown, page: number): SearchPage | undefined;
}

export function withParameters(endpoint: URL, parameters: Record<string, string | number>): URL {
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, String(value));
  return url;
}
