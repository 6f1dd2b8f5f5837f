import type { ToolContext } from '../../agent/agent.ts';

/** A part of a document that a person can turn to. It lasts until the next place begins. */
export interface Place {
  /** Where it begins in the text that it belongs to, in UTF-16 units. */
  from: number;
  /** Such as `page 3` for a PDF's own page, `slide 2`, `sheet Costs`, `cell 7` or a heading's words. */
  label: string;
}

/** Text from a source that a tool is about to give to the model. */
export interface Reading {
  /** A URL, or a document's name. */
  location: string;
  title?: string;
  text: string;
  /** The places that `text` is in, in order. One that began earlier in the document has `from: 0`. */
  places?: Place[];
  /** Whether this is only a passage or snippet that a search found. */
  isExcerpt: boolean;
}

/**
 * Called with each reading. Returns the label, such as `[S1]`, that the tool puts at the start of the reading's
 * heading.
 */
export type Cite = (reading: Reading, context: ToolContext) => Promise<string>;
