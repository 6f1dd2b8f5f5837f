import { ResultType, Sniffer } from 'encoding-sniffer/sniffer';
import { decodeText } from './extract-text.ts';
import type { Extracted, Source } from './extract.ts';
import { htmlAsMarkdown } from './html-as-markdown.ts';
import { withHeadingPlaces } from './markdown-headings.ts';

export function extractHtml({ bytes, url, charset }: Source): Extracted {
  return withHeadingPlaces(htmlAsMarkdown(decodeHtml(bytes, charset), url));
}

/** Decodes a page in the encoding that its byte order mark, its server or its own markup declares, if any does. */
export function decodeHtml(bytes: Uint8Array, charset?: string): string {
  const declaration = new Sniffer({ transportLayerEncodingLabel: charset });
  declaration.write(bytes);
  return decodeText(bytes, declaration.resultType === ResultType.DEFAULT ? undefined : declaration.encoding);
}
