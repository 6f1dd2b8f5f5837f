import type { ToolContext } from '../../agent/agent.ts';

/** Text from a source that a tool is about to give to the model. */
export interface Reading {
  /** A URL, or a document's name. */
  location: string;
  title?: string;
  text: string;
  /** Whether this is only a passage or snippet that a search found. */
  isExcerpt: boolean;
}

/**
 * Called with each reading. Returns the label, such as `[S1]`, that the tool puts at the start of the reading's
 * heading.
 */
export type Cite = (reading: Reading, context: ToolContext) => Promise<string>;
