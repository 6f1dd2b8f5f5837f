import type { Extracted, Format, Source } from './extract.ts';

/** Each parser is loaded when the first source needs it. */
const EXTRACTORS: Record<Format, () => Promise<(source: Source) => Extracted | Promise<Extracted>>> = {
  csv: async () => (await import('./extract-csv.ts')).extractCsv,
  docx: async () => (await import('./extract-docx.ts')).extractDocx,
  epub: async () => (await import('./extract-epub.ts')).extractEpub,
  html: async () => (await import('./extract-html.ts')).extractHtml,
  ipynb: async () => (await import('./extract-ipynb.ts')).extractIpynb,
  json: async () => (await import('./extract-text.ts')).extractJson,
  markdown: async () => (await import('./extract-markdown.ts')).extractMarkdown,
  odt: async () => (await import('./extract-odt.ts')).extractOdt,
  pdf: async () => (await import('./extract-pdf.ts')).extractPdf,
  pptx: async () => (await import('./extract-pptx.ts')).extractPptx,
  text: async () => (await import('./extract-text.ts')).extractText,
  xlsx: async () => (await import('./extract-xlsx.ts')).extractXlsx,
};

/** An empty text file is no news, but a person who sees pictures of text in one of these expects it to be searched. */
const MAY_BE_ALL_PICTURES = new Set<Format>(['docx', 'epub', 'odt', 'pptx', 'xlsx']);

/** Blocks while it parses, so it is only for threads. Rejects with why the source cannot be read. */
export async function runExtractor(source: Source): Promise<Extracted> {
  const extractor = await EXTRACTORS[source.format]();
  const extracted = await extractor(source);
  if (extracted.text === '' && MAY_BE_ALL_PICTURES.has(source.format)) throw new Error('it holds no text');
  return extracted;
}
