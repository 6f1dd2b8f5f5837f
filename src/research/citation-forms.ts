// The forms in which models write citations, and what can be told of one from its own words.
import type { Source } from './notebook.ts';

export type SourceNames = ReadonlyMap<string, Source>;

/** One of our labels, or one that is a digit or two off. "Seceded" is the one English word of that shape. */
export const LABEL = /(?<![a-z\d])S(?!eceded)(?:[\da-f]{6}|(?=[a-f]*\d)[\da-f]{4,8})(?![a-z\d])/gi;
export const WHOLE_LABEL = /^S[\da-f]{6}$/i;
/**
 * A page, slide or section that the model gives in a citation. It is dropped, since nothing has checked it, and the
 * report gives the place of the matching passage instead.
 */
export const LOCATOR =
  /\b(?:pages?|pp?\.?|slides?|cell|section|lines?|seite|página|§) ?\d+(?: ?[-–] ?\d+)?(?: of \d+)?|(?<=, )sheet [^,;\]]+|\d+ ?ページ|†[^\]】]*/gi;
const LEAD_IN = /^\s*(?:sources?|refs?|see(?: also)?|cf\.|e\.g\.,?|from|出典|来源)(?:\s*[:：]|\s)\s*/i;
const DOCUMENT_NAME = /^[^\s/][^\n]{0,120}\.(?:pdf|docx?|xlsx?|pptx?|odt|epub|ipynb|md|txt|csv|html?)$/i;
export const ADDRESS = /^https?:\/\/\S+$/i;

/** The marks that hosted assistants cite with, which a model copies from its training. */
export const VENDOR_MARK = /\uE200cite\uE202[^\uE201]{1,200}\uE201|:?contentReference\[oaicite:\d+]\{index=\d+}/g;
export const VENDOR_NAME =
  /^(?:\d+(?::\d+)?†.*|(?:source|citation|cite|oaicite|doc|document|web|ref)[ :_]*\d+(?:, ?\d+)*|turn\d+[a-z]+\d+)$/i;

const NAME = String.raw`\p{Lu}[\p{L}'’-]{1,30}`;
export const YEAR = String.raw`(?:1[89]|20)\d\d`;
const MONTH =
  '(?:Jan|Febr)uary|March|April|May|June|July|August|(?:Septem|Octo|Novem|Decem)ber|Spring|Summer|Autumn|Fall|Winter|Since|In|Until';
const ET_AL = new RegExp(
  String.raw`(?:(?:van|von|de|der) ){0,2}(?:(${NAME}) et al\.?|(\p{sc=Han}{1,4})[ら等])[,，、]? ?(${YEAR})[a-z]?`,
  'gu',
);
const NAMES = String.raw`(?!(?:${MONTH})\b)(?:${NAME}(?:,? (?:and |& |of )?${NAME}){0,5}|\p{sc=Han}{2,4})`;
const NAME_AND_YEAR = new RegExp(String.raw`^${NAMES}(?:[,，、] ?| )${YEAR}[a-z]?$`, 'u');

/** Text that may cite a work, such as "(Smith, 2019)". It may just as well be a place and a year, or a film. */
export const MAY_NAME_A_WORK = new RegExp(
  [
    String.raw`[(（[]${NAMES}(?: et al\.?)?(?:[,，、] ?| )${YEAR}[a-z]?(?:[,;][^()[\]\n]{1,100})?[)）\]]`,
    String.raw`(?<!\p{L})${NAME}(?: et al\.?,?)? \(${YEAR}[a-z]?\)`,
    String.raw`(?<!\p{L})${NAME} et al\.(?:,? ${YEAR})?`,
    String.raw`[([](?:(?:[Dd]oi|DOI|ar[Xx]iv|PMID):|@[a-z]+\d{4})[^()[\]\n]{0,100}[)\]]`,
  ].join('|'),
  'gu',
);

/** What one pair of brackets holds. */
interface Bracket {
  labels: string[];
  /** The sources that it names in other ways than by their labels. */
  named: Source[];
  /**
   * Files, addresses and authors that are no source of the run's. Each is given as the words that a source would hold.
   */
  unknown: string[][];
  /** Its other words. */
  rest: string;
}

/** All that a model may call a source by: its label, its location, and its file's name if no other source has that. */
export function namesOf(sources: Source[]): SourceNames {
  const byFile = new Map<string, Source | undefined>();
  for (const source of sources) {
    const file = lookupKeyOf(source.location.slice(source.location.lastIndexOf('/') + 1));
    if (DOCUMENT_NAME.test(file)) byFile.set(file, byFile.has(file) ? undefined : source);
  }
  return new Map([
    ...[...byFile].filter((entry): entry is [string, Source] => entry[1] !== undefined),
    ...sources.flatMap((source) => [source.location, source.key].map((name) => [lookupKeyOf(name), source] as const)),
  ]);
}

/** The form in which a label, a file's name or an address is looked up. */
export function lookupKeyOf(written: string): string {
  const url = /^https?:/i.test(written) ? URL.parse(written) : null;
  return (url?.href.replace(/\/?(#.*)?$/, '') ?? written).normalize('NFC').toLowerCase();
}

/** Takes a bracket's text apart, since one bracket may cite a real source and an invented one. */
export function readBracket(inside: string, names: SourceNames): Bracket {
  const authors = [...inside.matchAll(ET_AL)].map(([, name, inJapanese, year]) => [(name ?? inJapanese)!, year!]);
  const bracket: Bracket = { labels: inside.match(LABEL) ?? [], named: [], unknown: authors, rest: '' };
  const trim = (text: string): string => text.replace(LEAD_IN, '').replaceAll(/^[\s,;:、<`^&]+|[\s,;:、>`]+$/g, '');
  const words = trim(
    inside
      .replaceAll(LOCATOR, '')
      .replaceAll(LABEL, '')
      .replaceAll(ET_AL, '')
      .replaceAll(/\\?[[\]【】［］]/g, ''),
  );

  const isWholeName = names.has(lookupKeyOf(words));
  const parts = (isWholeName ? [words] : words.split(/[;；]/)).map(trim);
  const rest: string[] = [];
  for (const item of parts.flatMap((part) =>
    isWholeName || NAME_AND_YEAR.test(part) ? part : part.split(/[,、，] /).map(trim),
  )) {
    const source = names.get(lookupKeyOf(item));
    const isBesideAuthors = authors.length > 0 && NAME_AND_YEAR.test(item);
    if (source) bracket.named.push(source);
    else if (DOCUMENT_NAME.test(item) || ADDRESS.test(item)) bracket.unknown.push([item.replace(/\/$/, '')]);
    else if (item !== '' && item !== 'and' && !isBesideAuthors) rest.push(item);
  }
  return { ...bracket, rest: rest.join(', ') };
}
