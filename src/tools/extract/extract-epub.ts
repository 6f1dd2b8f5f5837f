import { DomUtils } from 'htmlparser2';
import { Archive, linkedPath } from './archive.ts';
import { decodeHtml } from './extract-html.ts';
import type { Extracted, Source } from './extract.ts';
import { documentAsMarkdown } from './html-as-markdown.ts';
import { withHeadingPlaces } from './markdown-headings.ts';
import { attribute, descendantsNamed, firstNamed, parseMarkup, textIn } from './markup.ts';

const ENCRYPTION = 'META-INF/encryption.xml';

/** A book's chapters, in reading order. */
export async function extractEpub({ bytes }: Source): Promise<Extracted> {
  const archive = await Archive.open(bytes, 'EPUB');
  const packagePath = attribute(firstNamed(await archive.readXml('META-INF/container.xml'), 'rootfile'), 'full-path');
  if (packagePath === undefined) throw archive.invalid();
  const book = await archive.readXml(packagePath);
  const items = new Map(descendantsNamed(book, 'item').map(({ attribs }) => [attribs.id, attribs]));
  const paths = descendantsNamed(book, 'itemref').flatMap(({ attribs }) => {
    const item = items.get(attribs.idref);
    const isChapter = item?.['media-type']?.includes('html') && !/\bnav\b/.test(item.properties ?? '');
    return isChapter && item?.href ? linkedPath(packagePath, item.href) : [];
  });
  const encrypted = await encryptedPaths(archive);
  if (paths.some((path) => encrypted.has(path))) throw new Error('it is locked with DRM; use a copy that has none');

  const chapters: string[] = [];
  for (const path of paths) chapters.push(chapterAsMarkdown(await archive.read(path)));
  const title = textIn(firstNamed(book, 'title')).trim() || undefined;
  return withHeadingPlaces({ title, text: chapters.filter((chapter) => chapter !== '').join('\n\n') });
}

/** A book with no DRM may still list its fonts here. */
async function encryptedPaths(archive: Archive): Promise<Set<string>> {
  const references = archive.has(ENCRYPTION)
    ? descendantsNamed(await archive.readXml(ENCRYPTION), 'CipherReference')
    : [];
  return new Set(references.map(({ attribs }) => linkedPath('', attribs.URI ?? '')));
}

function chapterAsMarkdown(bytes: Uint8Array): string {
  // Chapters are XHTML. Read as HTML, a `<title/>` or `<script/>` would swallow all that follows it.
  const chapter = parseMarkup(decodeHtml(bytes), { recognizeSelfClosing: true, recognizeCDATA: true });
  const body = firstNamed(chapter, 'body') ?? chapter;
  for (const link of descendantsNamed(body, 'a')) {
    // A link to another file of the book leads nowhere once the chapters are one text.
    if (!URL.canParse(link.attribs.href ?? '')) link.name = 'span';
  }
  return documentAsMarkdown(DomUtils.getOuterHTML(body.children, { encodeEntities: 'utf8' }));
}
