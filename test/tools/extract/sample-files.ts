import { buffer } from 'node:stream/consumers';
import { strToU8, zipSync } from 'fflate';
import PDFDocument from 'pdfkit';

/** A PDF with a page for each text. */
export function pdfOf(pages: string[], options: PDFKit.PDFDocumentOptions = {}): Promise<Buffer> {
  const pdf = new PDFDocument({ ...options, autoFirstPage: false });
  for (const text of pages) pdf.addPage().rect(0, 0, 9, 9).stroke().text(text);
  pdf.end();
  return buffer(pdf);
}

/** A PDF of one page whose font says that `~` is a soft hyphen. PDFKit's own fonts have none. */
export function softHyphenPdf(lines: string[]): Buffer {
  const stream = (content: string) => `<< /Length ${content.length} >>\nstream\n${content}\nendstream`;
  const objects = [
    '<< /Type /Catalog /Pages 2 0 R >>',
    '<< /Type /Pages /Kids [3 0 R] /Count 1 >>',
    '<< /Type /Page /Parent 2 0 R /MediaBox [0 0 300 300] /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>',
    stream(`BT /F 12 Tf 14 TL 20 200 Td ${lines.map((line) => `(${line}) '`).join(' ')} ET`),
    '<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 6 0 R >>',
    stream('1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfchar <7E> <00AD> endbfchar'),
  ];
  const body = objects.map((object, index) => `${index + 1} 0 obj\n${object}\nendobj\n`).join('');
  return Buffer.from(`%PDF-1.4\n${body}trailer\n<< /Root 1 0 R >>\n%%EOF`);
}

export function paragraph(text: string): string {
  return `<w:p><w:r><w:t>${text}</w:t></w:r></w:p>`;
}

export function zipOf(files: Record<string, string>): Uint8Array {
  return zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, strToU8(text)])), { level: 1 });
}

/** `parts` are the contents of other parts, such as `footnotes`. */
export function docxOf(body: string, parts: Record<string, string> = {}): Uint8Array {
  const namespace = 'http://schemas.openxmlformats.org/wordprocessingml/2006/main';
  const files = Object.entries({ document: `<w:body>${body}</w:body>`, ...parts }).map(([name, xml]) => [
    `word/${name}.xml`,
    `<w:${name} xmlns:w="${namespace}">${xml}</w:${name}>`,
  ]);
  return zipOf(Object.fromEntries(files));
}

/** A `.rels` part. Each link is a kind and a target, and has its position as its id. */
export function linksOf(...links: [kind: string, target: string][]): string {
  const base = 'http://schemas.openxmlformats.org/officeDocument/2006/relationships';
  const xml = links.map(
    ([kind, target], id) => `<Relationship Id="r${id}" Type="${base}/${kind}" Target="${target}"/>`,
  );
  return `<Relationships>${xml.join('')}</Relationships>`;
}

/** A deck with a slide for each string of shapes. As after a slide is moved, its files are numbered in another order. */
export function pptxOf(slides: string[], parts: Record<string, string> = {}): Uint8Array {
  const paths = slides.map((_, index) => `slides/slide${slides.length - index}.xml`);
  const ids = slides.map((_, index) => `<p:sldId id="${256 + index}" r:id="r${index}"/>`);
  return zipOf({
    'ppt/presentation.xml': `<p:presentation><p:sldIdLst>${ids.join('')}</p:sldIdLst></p:presentation>`,
    'ppt/_rels/presentation.xml.rels': linksOf(...paths.map((path): [string, string] => ['slide', path])),
    ...Object.fromEntries(
      paths.map((path, index) => [`ppt/${path}`, `<p:sld><p:spTree>${slides[index]}</p:spTree></p:sld>`]),
    ),
    ...parts,
  });
}

export function shape(text: string, placeholder = 'body'): string {
  return `<p:sp><p:nvPr><p:ph type="${placeholder}"/></p:nvPr><a:p><a:r><a:t>${text}</a:t></a:r></a:p></p:sp>`;
}

export function odtOf(body: string, parts: Record<string, string> = {}): Uint8Array {
  return zipOf({ 'content.xml': `<office:body><office:text>${body}</office:text></office:body>`, ...parts });
}

/** A book whose manifest lists its chapters in the opposite order to its spine. */
export function epubOf(chapters: string[], parts: Record<string, string> = {}): Uint8Array {
  const items = chapters.map(
    (_, id) => `<item id="c${id}" href="part%20${id}.xhtml" media-type="application/xhtml+xml"/>`,
  );
  const spine = chapters.map((_, id) => `<itemref idref="c${id}"/>`);
  return zipOf({
    'META-INF/container.xml': '<container><rootfile full-path="book/book.opf"/></container>',
    'book/book.opf': `<package><dc:title>Menu</dc:title>${items.toReversed().join('')}${spine.join('')}</package>`,
    ...Object.fromEntries(
      chapters.map((body, id) => [`book/part ${id}.xhtml`, `<html><head><title/></head><body>${body}</body></html>`]),
    ),
    ...parts,
  });
}
