import { extname } from 'node:path';
import isBinaryPath from 'is-binary-path';
import type { Format } from '../extract/extract.ts';

const FORMATS: Record<string, Format> = {
  '.csv': 'csv',
  '.docx': 'docx',
  '.htm': 'html',
  '.html': 'html',
  '.json': 'json',
  '.jsonl': 'json',
  '.markdown': 'markdown',
  '.md': 'markdown',
  '.mdx': 'markdown',
  '.pdf': 'pdf',
  '.qmd': 'markdown',
  '.rmd': 'markdown',
  '.tsv': 'csv',
  '.xhtml': 'html',
};

/** Judges by the name alone, so that a folder of photos or videos costs nothing to pass over. */
export function formatOf(file: string): Format {
  const format = FORMATS[extname(file).toLowerCase()];
  if (format === undefined && isBinaryPath(file)) throw new Error('it is not text, HTML, PDF or .docx');
  return format ?? 'text';
}
