import type { PageIndex, PageKey } from './page-index.ts';
import { passagesOf, type Page } from './pages.ts';
import { searchTerms } from './search-terms.ts';
import type { Similarities } from './vector-index.ts';

/** Each kind of score is scaled so that its best page has 1, and the page of this rank has 0. */
const FUSION_DEPTH = 100;

export interface FoundPassage {
  name: string;
  page: Page;
  /** Where it begins in its page. */
  from: number;
  text: string;
}

/**
 * The best passage of each of the best documents, best first. If fewer than `limit` documents match, their next best
 * passages follow.
 *
 * Pages are ranked, and a passage is then picked from each. A question's words are often spread over the paragraphs
 * that answer it, and a ranking of passages would see only a few of those words at a time.
 */
export function rankPassages(
  index: PageIndex,
  question: string,
  limit: number,
  similarities?: Similarities,
): FoundPassage[] {
  const terms = searchTerms(question);
  const ranked = rankPages(index.pages, index.scorePages(terms), similarities);
  const bestPages = new Map<string, PageKey>();
  for (const page of ranked) if (bestPages.size < limit && !bestPages.has(page.name)) bestPages.set(page.name, page);
  const leading = [...bestPages.values()];
  const further = leading.length < limit ? ranked.filter((page) => !leading.includes(page)).slice(0, limit) : [];

  const passages = [...leading, ...further].flatMap((key) => {
    const page = index.readPage(key);
    const nearness = similarities?.get(key.id);
    return passagesOf(page.text).map((each, at) => ({ ...each, key, name: key.name, page, nearness: nearness?.[at] }));
  });
  const byWords = index.scorePassages(
    terms,
    passages.map(({ text }) => text),
  );
  const scaleWords = scaleOf([0, ...byWords], Infinity);
  const scaleMeaning = scaleOf(
    passages.flatMap(({ nearness }) => nearness ?? []),
    Infinity,
  );
  const bestFirst = passages
    .map((passage, at) => {
      const words = scaleWords(byWords[at]!);
      return { ...passage, score: words + (passage.nearness === undefined ? words : scaleMeaning(passage.nearness)) };
    })
    .toSorted((a, b) => b.score - a.score || Number(isBlank(a)) - Number(isBlank(b)));

  const firsts = leading.map((page) => bestFirst.find(({ key }) => key === page)!);
  const others = bestFirst.filter((passage) => passage.score > 0 && !isBlank(passage) && !firsts.includes(passage));
  return [...firsts, ...others].slice(0, limit);
}

function isBlank({ text }: { text: string }): boolean {
  return text.trim() === '';
}

/**
 * Keywords and meaning count equally. Their scores are added, not their ranks, so that a page which is far ahead by one
 * of them, as one with a rare part number is, keeps that lead.
 */
function rankPages(pages: PageKey[], byWords: Map<number, number>, similarities: Similarities = new Map()): PageKey[] {
  const byMeaning = new Map(Array.from(similarities, ([id, each]) => [id, each.reduce((a, b) => Math.max(a, b), -1)]));
  // A page that has none of the words scores 0, so a page that has any stays above it.
  const scaleWords = scaleOf([0, ...byWords.values()], FUSION_DEPTH);
  const scaleMeaning = scaleOf([...byMeaning.values()], FUSION_DEPTH);
  return pages
    .filter(({ id }) => byWords.has(id) || byMeaning.has(id))
    .map((page) => {
      const words = byWords.get(page.id) ?? 0;
      const meaning = byMeaning.get(page.id);
      // A page that is not embedded yet has its keywords counted twice, so that it is not passed over for that.
      const fused = scaleWords(words) + (meaning === undefined ? scaleWords(words) : scaleMeaning(meaning));
      return { page, fused, words, meaning: meaning ?? 0 };
    })
    .toSorted((a, b) => b.fused - a.fused || b.words - a.words || b.meaning - a.meaning)
    .map(({ page }) => page);
}

/** Maps the best of `scores` to 1, and the one at rank `depth` or the last, and all below it, to 0. */
function scaleOf(scores: number[], depth: number): (score: number) => number {
  const ascending = Float64Array.from(scores).sort();
  const best = ascending.at(-1) ?? 0;
  const floor = ascending[Math.max(0, ascending.length - depth)] ?? 0;
  return (score) => (score <= floor ? 0 : (score - floor) / (best - floor));
}
