import { unzipSync } from 'fflate';
import mammoth from 'mammoth';
import type { Extracted, Source } from './extract.ts';
import { htmlAsMarkdown } from './html-as-markdown.ts';

const MAX_XML_MB = 50;

export async function extractDocx({ bytes }: Source): Promise<Extracted> {
  if (xmlBytes(bytes) > MAX_XML_MB * 1_000_000) throw new Error(`it unpacks to more than ${MAX_XML_MB} MB`);
  const { value } = await mammoth
    .convertToHtml(
      { buffer: Buffer.from(bytes) },
      { convertImage: mammoth.images.imgElement(() => Promise.resolve({ src: '' })) },
    )
    .catch(throwInvalidDocx);
  const { text } = htmlAsMarkdown(value);
  if (text === '') throw new Error('it holds no text');
  return { text };
}

/**
 * Returns the size of XML that the archive declares, without unpacking it. An archive that declares too little is
 * stopped later, by the thread's memory limit.
 */
function xmlBytes(bytes: Uint8Array): number {
  let total = 0;
  try {
    unzipSync(bytes, {
      filter({ name, originalSize }) {
        if (/\.(xml|rels)$/i.test(name)) total += originalSize;
        return false;
      },
    });
  } catch (error) {
    throwInvalidDocx(error);
  }
  return total;
}

function throwInvalidDocx(cause: unknown): never {
  throw new Error('it is not a valid Word file, or is encrypted with a password', { cause });
}
