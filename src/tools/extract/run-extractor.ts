import type { Extracted, Format, Source } from './extract.ts';

/** Each parser is loaded when the first source needs it. */
const EXTRACTORS: Record<Format, () => Promise<(source: Source) => Extracted | Promise<Extracted>>> = {
  csv: async () => (await import('./extract-csv.ts')).extractCsv,
  docx: async () => (await import('./extract-docx.ts')).extractDocx,
  html: async () => (await import('./extract-html.ts')).extractHtml,
  json: async () => (await import('./extract-text.ts')).extractJson,
  markdown: async () => (await import('./extract-markdown.ts')).extractMarkdown,
  pdf: async () => (await import('./extract-pdf.ts')).extractPdf,
  text: async () => (await import('./extract-text.ts')).extractText,
};

/** Blocks while it parses, so it is only for threads. Rejects with why the source cannot be read. */
export async function runExtractor(source: Source): Promise<Extracted> {
  const extractor = await EXTRACTORS[source.format]();
  return extractor(source);
}
