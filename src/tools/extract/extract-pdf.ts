import { extractText, getDocumentProxy, getMeta } from 'unpdf';
import type { Extracted, Source } from './extract.ts';
import { joinParts } from './places.ts';

const REASONS: Record<string, string> = {
  InvalidPDFException: 'it is not a valid PDF',
  PasswordException: 'it is encrypted with a password',
};

export async function extractPdf({ bytes }: Source): Promise<Extracted> {
  // PDF.js refuses a Buffer, and takes over the array that it is given.
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 }).catch((cause: Error) => {
    const reason = REASONS[cause.name];
    throw reason ? new Error(reason, { cause }) : cause;
  });
  try {
    const pages = (await extractText(pdf)).text;
    const { text, places } = joinParts(pages.map((page, index) => ({ label: `page ${index + 1}`, text: page })));
    if (text === '') throw new Error('it holds no text; if it is a scan, run OCR on it first');
    const { info } = await getMeta(pdf);
    return { title: (info.Title as string | undefined)?.trim() || undefined, text, places };
  } finally {
    await pdf.loadingTask.destroy();
  }
}
