import type { Extracted } from './extract.ts';
import type { Place } from './reading.ts';

/** A page, a slide, a sheet or a cell. */
export interface Part {
  label: string;
  text: string;
}

/** Joins parts into one text, with a place for each. A blank part has no text to cite, and so gets no place. */
export function joinParts(parts: Part[]): Extracted {
  const places: Place[] = [];
  let text = '';
  for (const part of parts) {
    const content = part.text.trim();
    if (content === '') continue;
    if (text !== '') text += '\n\n';
    places.push({ from: text.length, label: part.label });
    text += content;
  }
  return { text, places };
}

/** The places that the text from `from` up to `to` is in, with offsets that count from `from`. */
export function placesBetween(places: Place[], from: number, to: number): Place[] {
  return places
    .filter((place, index) => place.from < to && (places[index + 1]?.from ?? Infinity) > from)
    .map((place) => ({ from: Math.max(0, place.from - from), label: place.label }));
}
