import Fuse from 'fuse.js';
import { placesBetween } from '../extract/places.ts';
import type { Place, Reading } from '../extract/reading.ts';
import type { PageIndex } from './page-index.ts';
import type { Reply } from './present-reply.ts';
import { rankPassages, type FoundPassage } from './rank-passages.ts';
import type { Similarities } from './vector-index.ts';

/** The best passages, each under its document's name and page. */
export function searchDocuments(index: PageIndex, query: string, limit: number, similarities?: Similarities): Reply {
  if (index.pages.length === 0) return { readings: [], note: 'There are no documents to search.' };
  const found = rankPassages(index, query, limit, similarities);
  if (found.length === 0) return { readings: [], note: 'No passage matches. Try other words.' };
  const readings = found.map((passage) => ({
    heading: `${passage.name}, page ${passage.page.number}`,
    location: passage.name,
    title: index.entries.get(passage.name)!.title,
    ...excerptOf(passage),
    isExcerpt: true,
  }));
  return { readings, removedSecrets: secretsRemovedFrom(index, readings) };
}

/** A passage with less white space, and its places moved to match. */
function excerptOf({ page, from, text }: FoundPassage): Pick<Reading, 'text' | 'places'> {
  const trimmed = text.trim();
  const start = from + text.length - text.trimStart().length;
  const places = placesBetween(page.places, start, start + trimmed.length).map((place) => {
    // A place that begins inside a run of white space moves to the word after it.
    const word = trimmed.length - trimmed.slice(place.from).trimStart().length;
    return { from: collapseWhitespace(trimmed.slice(0, word)).length, label: place.label };
  });
  return withPlaces(collapseWhitespace(trimmed), places);
}

function collapseWhitespace(text: string): string {
  return text.replaceAll(/\s*\n\s*/g, '\n').replaceAll(/ {2,}/g, ' ');
}

function withPlaces(text: string, places: Place[]): Pick<Reading, 'text' | 'places'> {
  return places.length > 0 ? { text, places } : { text };
}

/** The index holds no secrets, so the run would otherwise find none to warn of, and `[redacted]` would go unexplained. */
function secretsRemovedFrom(index: PageIndex, readings: Reading[]): string[] {
  return readings
    .filter(({ text }) => text.includes('[redacted]'))
    .flatMap(({ location }) => index.entries.get(location)!.removedSecrets ?? []);
}

const MAX_SUGGESTIONS = 3;

/** Fuzzy matching takes longer the longer the name, and a path's end says the most. */
const COMPARED_NAME_LENGTH = 64;

/**
 * What the model is told of one page. The name is only ever a key into the index, never a path, so
 * no name reaches a file that was not listed.
 */
export function readDocument(index: PageIndex, name: string, page: number): Reply {
  const pages = index.pages.filter((each) => each.name === name);
  const pageCount = pages.at(-1)?.number;
  if (pageCount === undefined) throw new Error(unknownNameMessage(index, name));
  if (page > pageCount) throw new Error(`${name} has no page ${page}. Its last page is ${pageCount}.`);
  const following = pages.find(({ number }) => number > page);
  const next = following
    ? `To read on, call read_document with ${JSON.stringify({ name, page: following.number })}.`
    : 'End of document.';
  const key = pages.find(({ number }) => number === page);
  if (key === undefined) return { readings: [], note: `[Page ${page} of ${name} has no text. ${next}]` };

  const whole = index.readPage(key);
  const text = whole.text.trimEnd();
  const reading = {
    heading: `${name}, page ${page} of ${pageCount}`,
    location: name,
    title: index.entries.get(name)!.title,
    ...withPlaces(text, placesBetween(whole.places, 0, text.length)),
    isExcerpt: false,
  };
  return { readings: [reading], note: `[${next}]`, removedSecrets: secretsRemovedFrom(index, [reading]) };
}

function unknownNameMessage(index: PageIndex, name: string): string {
  if (index.pages.length === 0) return 'There are no documents to read.';
  const near = new Fuse([...new Set(index.pages.map((page) => page.name))], { ignoreLocation: true, threshold: 0.5 })
    .search(name.slice(-COMPARED_NAME_LENGTH), { limit: MAX_SUGGESTIONS })
    .map(({ item }) => JSON.stringify(item));
  const advice = near.length > 0 ? `Did you mean ${near.join(' or ')}?` : 'Call search_documents to find one.';
  return `No document is named ${JSON.stringify(name)}. ${advice}`;
}
