import { PageIndex } from '../../../src/tools/documents/page-index.ts';
import { splitPages } from '../../../src/tools/documents/pages.ts';
import type { Extracted } from '../../../src/tools/extract/extract.ts';

export function indexOf(documents: Record<string, string | Extracted>): PageIndex {
  const index = new PageIndex();
  for (const [name, content] of Object.entries(documents)) {
    const extracted = typeof content === 'string' ? { text: content } : content;
    index.put(name, { digest: name, length: extracted.text.length, subject: '' }, splitPages(extracted, 'text'));
  }
  return index;
}
