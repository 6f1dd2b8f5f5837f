import { extractText, getDocumentProxy, getMeta, getResolvedPDFJS } from 'unpdf';
import type { Extracted, Source } from './extract.ts';
import { joinBrokenWords } from './join-broken-words.ts';
import { joinParts } from './places.ts';

const REASONS: Record<string, string> = {
  InvalidPDFException: 'it is not a valid PDF',
  PasswordException: 'it is encrypted with a password',
};

export async function extractPdf({ bytes }: Source): Promise<Extracted> {
  // PDF.js refuses a Buffer, and takes over the array that it is given. With a size limit of 1 it decodes no pictures.
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0, maxImageSize: 1 }).catch((cause: Error) => {
    const reason = REASONS[cause.name];
    throw reason ? new Error(reason, { cause }) : cause;
  });
  try {
    const pages = joinBrokenWords(await restoreSoftHyphens(pdf, (await extractText(pdf)).text));
    const { text, places } = joinParts(pages.map((page, index) => ({ label: `page ${index + 1}`, text: page })));
    if (text === '') throw new Error('it holds no text; if it is a scan, run OCR on it first');
    const { info } = await getMeta(pdf);
    return { title: (info.Title as string | undefined)?.trim() || undefined, text, places };
  } finally {
    await pdf.loadingTask.destroy();
  }
}

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

const SAMPLED_PAGES = 2;

/**
 * Some programs break a word with a soft hyphen, which PDF.js leaves out of a page's text, so that "exam" and "ine" look
 * like two words. It is still among the glyphs that the page draws. Reading those is slower than reading the text, so
 * the fullest pages are tried first, and the rest only if those have one.
 */
async function restoreSoftHyphens(pdf: Pdf, pages: string[]): Promise<string[]> {
  const restored = [...pages];
  const fullestFirst = [...pages.entries()].toSorted(([, a], [, b]) => b.length - a.length);
  let hasSoftHyphens = false;
  for (const [tried, [index, text]] of fullestFirst.entries()) {
    if (tried >= SAMPLED_PAGES && !hasSoftHyphens) break;
    // A page whose drawing is damaged still has its text.
    const glyphs = await drawnGlyphs(pdf, index + 1).catch(() => '');
    if (!glyphs.includes('\u00AD')) continue;
    hasSoftHyphens = true;
    restored[index] = text.replaceAll(/(?<!\p{L})(\p{L}+)(?=\n(\p{L}+)|$)/gu, (start, _, end: string = '') =>
      (end === '' ? glyphs.endsWith(`${start}\u00AD`) : glyphs.includes(`${start}\u00AD${end}`))
        ? `${start}\u00AD`
        : start,
    );
  }
  return restored;
}

// PDF.js needs this method to list a page's glyphs, and Node 20 lacks it. Only our threads load this module.
if (!Object.hasOwn(ArrayBuffer.prototype, 'transferToFixedLength')) {
  Reflect.defineProperty(ArrayBuffer.prototype, 'transferToFixedLength', {
    value(this: ArrayBuffer, length = this.byteLength) {
      const copy = new Uint8Array(length);
      copy.set(new Uint8Array(this).subarray(0, length));
      return copy.buffer;
    },
  });
}

async function drawnGlyphs(pdf: Pdf, pageNumber: number): Promise<string> {
  const { OPS } = await getResolvedPDFJS();
  const page = await pdf.getPage(pageNumber);
  const { fnArray, argsArray } = await page.getOperatorList();
  const glyphs = fnArray.flatMap((operator, index) =>
    operator === OPS.showText ? (argsArray[index][0] as ({ unicode?: string } | null)[]) : [],
  );
  page.cleanup();
  return glyphs
    .map((glyph) => glyph?.unicode ?? '')
    .join('')
    .normalize('NFKC')
    .replaceAll(/\u00AD\s+/g, '\u00AD');
}
