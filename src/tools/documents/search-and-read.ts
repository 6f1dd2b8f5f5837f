import Fuse from 'fuse.js';
import type { PassageIndex } from './passage-index.ts';
import type { Reply } from './present-reply.ts';

/** The best passages, each under its document's name and page. */
export function searchDocuments(index: PassageIndex, query: string, maxResults = 3): Reply {
  if (index.documentCount === 0) return { readings: [], note: 'There are no documents to search.' };
  const readings = index.search(query, maxResults).map(({ name, page, text }) => ({
    heading: `${name}, page ${page}`,
    location: name,
    title: index.title(name),
    text: collapseWhitespace(text),
    isExcerpt: true,
  }));
  return readings.length > 0 ? { readings } : { readings, note: 'No passage matches. Try other words.' };
}

function collapseWhitespace(text: string): string {
  return text
    .replaceAll(/\s*\n\s*/g, '\n')
    .replaceAll(/ {2,}/g, ' ')
    .trim();
}

const MAX_SUGGESTIONS = 3;

/** Fuzzy matching takes longer the longer the name, and a path's end says the most. */
const COMPARED_NAME_LENGTH = 64;

/**
 * What the model is told of one page. The name is only ever a key into the index, never a path, so
 * no name reaches a file that was not listed.
 */
export function readDocument(index: PassageIndex, name: string, page: number): Reply {
  const pageCount = index.pageCount(name);
  if (pageCount === undefined) throw new Error(unknownNameMessage(index, name));
  if (page > pageCount) throw new Error(`${name} has no page ${page}. Its last page is ${pageCount}.`);
  const next =
    page < pageCount
      ? `To read on, call read_document with ${JSON.stringify({ name, page: page + 1 })}.`
      : 'End of document.';
  const text = index.pageText(name, page).trimEnd();
  const heading = `${name}, page ${page} of ${pageCount}`;
  return {
    readings: [{ heading, location: name, title: index.title(name), text, isExcerpt: false }],
    note: `[${next}]`,
  };
}

function unknownNameMessage(index: PassageIndex, name: string): string {
  if (index.documentCount === 0) return 'There are no documents to read.';
  const near = new Fuse(index.names(), { ignoreLocation: true, threshold: 0.5 })
    .search(name.slice(-COMPARED_NAME_LENGTH), { limit: MAX_SUGGESTIONS })
    .map(({ item }) => JSON.stringify(item));
  const advice = near.length > 0 ? `Did you mean ${near.join(' or ')}?` : 'Call search_documents to find one.';
  return `No document is named ${JSON.stringify(name)}. ${advice}`;
}
