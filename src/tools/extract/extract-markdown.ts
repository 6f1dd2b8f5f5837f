import { extractText } from './extract-text.ts';
import type { Extracted, Source } from './extract.ts';
import { withHeadingPlaces } from './markdown-headings.ts';

/** Only Markdown has its headings taken for places: in a script or a configuration file, `#` starts a comment. */
export function extractMarkdown(source: Source): Extracted {
  return withHeadingPlaces(extractText(source));
}
