import { LABEL, LOCATOR, lookupKeyOf, YEAR, type SourceNames } from './citation-forms.ts';
import type { Source } from './notebook.ts';
import { blankOut, rangeOf, type ParsedReport, type Range } from './parse-report.ts';

const TITLE = /^(?:#{1,6} +)?[*_]*(?:sources|references|bibliography|citations|works cited|参考文献|出典)[:：*_ ]*$/gim;
const INVENTED_ENTRY = new RegExp(String.raw`https?://|\(${YEAR}\)|, ${YEAR}\.?$|\.pdf\b|\[S\w+]`);
/** A line that has more words than this besides its source's names says something, and must not be dropped. */
const MOST_OTHER_WORDS = 3;

/** The list of sources that a model may put at the end of its text, and its footnotes. */
export interface OwnList {
  /** The sources to which the model has given numbers of its own. */
  byNumber: Map<string, Source>;
  /** The list's lines, the first with its title, if our list is to replace it. A line with no `source` is invented. */
  entries: (Range & { source?: Source })[];
}

/**
 * Reads the model's own list of sources. The list is marked for removal only if every line of it names a source, and
 * the text above it has citations. A last section called "Sources" or "References" may also be part of the answer.
 */
export function readOwnList(text: string, { code, links, definitions }: ParsedReport, names: SourceNames): OwnList {
  const prose = blankOut(text, code);
  const title = [...prose.matchAll(TITLE)].at(-1);
  const listAt = title ? rangeOf(title).to : text.length;

  function read({ from, to }: Range): Range & { line: string; source?: Source } {
    const line = text.slice(from, to);
    const candidates = [
      ...(line.match(LABEL) ?? []),
      ...links.filter((link) => link.from >= from && link.to <= to).map(({ target }) => target),
      ...(line.match(/https?:\S+/) ?? []),
      ...line.split(/[\s,:;()[\]*]+/),
    ];
    return { from, to, line, source: candidates.map((name) => names.get(lookupKeyOf(name))).find(Boolean) };
  }
  const lines = [...prose.slice(listAt).matchAll(/\S.*/g)]
    .map(rangeOf)
    .map(({ from, to }) => read({ from: listAt + from, to: listAt + to }));
  const footnotes = [...definitions].filter(([name]) => name.startsWith('^')).map(([, range]) => read(range));

  const byNumber = new Map<string, Source>();
  for (const { line, source } of [...lines, ...footnotes]) {
    const [, number] = /^[-*+ ]*\[?\^?(\d+)[\].)]/.exec(line) ?? [];
    if (number && source) byNumber.set(number, source);
  }

  const body = prose.slice(0, title?.index);
  const isCitedAbove =
    body.match(LABEL)?.some((label) => names.has(lookupKeyOf(label))) ||
    [...byNumber.keys()].some((number) => new RegExp(String.raw`\[\^?${number}[\],]`).test(body));
  if (!isCitedAbove || !lines.every(isEntry)) return { byNumber, entries: [] };
  return {
    byNumber,
    entries: lines.map(({ to, source }, at) => ({ from: lines[at - 1]?.to ?? title!.index, to, source })),
  };
}

function isEntry({ line, source }: { line: string; source?: Source }): boolean {
  if (!/^(?:[-*+[]|\d+[.)])/.test(line)) return false;
  if (source === undefined) return INVENTED_ENTRY.test(line);
  const { title = '', location } = source;
  const others = line
    .replaceAll(/https?:\S+/g, '')
    .replace(location, '')
    .replace(title, '')
    .replaceAll(LABEL, '')
    .replaceAll(LOCATOR, '');
  return (others.match(/\p{sc=Han}|\p{sc=Hiragana}+|[^\P{L}\p{sc=Han}]+/gu)?.length ?? 0) <= MOST_OTHER_WORDS;
}
