import type { Extracted, Format } from '../extract/extract.ts';
import { placesBetween } from '../extract/places.ts';
import type { Place } from '../extract/reading.ts';

const PASSAGES_PER_PAGE = 10;

/** What `read_document` gives in one call, and what a search ranks. */
export interface Page {
  number: number;
  text: string;
  /** With offsets into this page's text. */
  places: Place[];
}

/** A PDF keeps its own pages, except those with no text. Any other document is cut into pages of ten passages. */
export function splitPages({ text, places = [] }: Extracted, format: Format): Page[] {
  const own = format === 'pdf' ? ownPageStarts(places) : [];
  const starts = own.length > 0 ? own : evenPageStarts(text);
  return starts.map(({ number, from }, position) => {
    const to = starts[position + 1]?.from ?? text.length;
    return { number, text: text.slice(from, to), places: placesBetween(places, from, to) };
  });
}

function ownPageStarts(places: Place[]): { number: number; from: number }[] {
  return places.flatMap(({ label, from }) => {
    const [, number] = /^page (\d+)$/.exec(label) ?? [];
    return number === undefined ? [] : { number: Number(number), from };
  });
}

function evenPageStarts(text: string): { number: number; from: number }[] {
  return passagesOf(text)
    .filter((_, position) => position % PASSAGES_PER_PAGE === 0)
    .map(({ from }, position) => ({ number: position + 1, from }));
}

const MAX_SUBJECT_LENGTH = 200;

/** What a document says that it is about: its title, or else the heading that it begins with. */
export function subjectOf({ title, text }: Extracted, format: Format): string {
  const heading = format === 'text' ? undefined : /^\s*#+ +(.+)/.exec(text)?.[1];
  return (title ?? heading ?? '').trim().slice(0, MAX_SUBJECT_LENGTH).toWellFormed();
}

/** The passages of a text, each with where it begins. */
export function passagesOf(text: string): { from: number; text: string }[] {
  let end = 0;
  return Array.from(splitPassages(text), (passage) => {
    end += passage.length;
    return { from: end - passage.length, text: passage };
  });
}

export const MAX_PASSAGE_LENGTH = 600;

/** Where a passage may end, best first. */
const BOUNDARIES = ['\n\n', '.\n', '. ', '。', '\n', ' '];

/** Cuts a text into short passages that, joined, are exactly the text. */
function* splitPassages(text: string): Generator<string> {
  let start = 0;
  while (text.length - start > MAX_PASSAGE_LENGTH) {
    const passage = upToBoundary(text.slice(start, start + MAX_PASSAGE_LENGTH));
    yield passage;
    start += passage.length;
  }
  yield text.slice(start);
}

function upToBoundary(window: string): string {
  for (const boundary of BOUNDARIES) {
    const at = window.lastIndexOf(boundary);
    if (at >= window.length / 2) return window.slice(0, at + boundary.length);
  }
  // Half a surrogate pair would not survive being stored as UTF-8.
  return window.isWellFormed() ? window : window.slice(0, -1);
}
