import { isTag, isText, type ChildNode } from 'domhandler';
import { escapeUTF8 } from 'entities/escape';
import { Archive, ENCRYPTED } from './archive.ts';
import type { Extracted, Source } from './extract.ts';
import { documentAsMarkdown } from './html-as-markdown.ts';
import { withHeadingPlaces } from './markdown-headings.ts';
import { attribute, childrenNamed, descendantsNamed, firstNamed, localName, textIn, type Element } from './markup.ts';

const MANIFEST = 'META-INF/manifest.xml';

export async function extractOdt({ bytes }: Source): Promise<Extracted> {
  const archive = await Archive.open(bytes, 'OpenDocument text');
  if (archive.has(MANIFEST) && firstNamed(await archive.readXml(MANIFEST), 'encryption-data'))
    throw new Error(ENCRYPTED);
  const content = await archive.readXml('content.xml');
  const [body] = childrenNamed(firstNamed(content, 'body'), 'text');
  if (!body) throw archive.invalid();
  const meta = archive.has('meta.xml') ? await archive.readXml('meta.xml') : undefined;
  const title = textIn(firstNamed(meta, 'title')).trim() || undefined;
  return withHeadingPlaces({ title, text: documentAsMarkdown(new OdtConverter(content).blocksAsHtml(body)) });
}

/** Deleted text, pictures with their descriptions, and the placeholders of merged cells. */
const UNSEEN = new Set(['tracked-changes', 'binary-data', 'desc', 'covered-table-cell', 'forms', 'number']);

const HTML_TAGS = new Map([
  ['list-item', 'li'],
  ['list-header', 'li'],
  ['p', 'p'],
  ['table', 'table'],
  ['table-row', 'tr'],
]);

const MAX_REPEATED_CELLS = 64;

/** Turns ODF's elements into HTML's. One that it does not know, such as a field or a frame, gives what is inside it. */
class OdtConverter {
  /** Notes, comments and text boxes, which wait for the end of the paragraph, list or table that they are in. */
  readonly #pending: string[] = [];
  readonly #numberedLists: Set<string | undefined>;

  constructor(content: Element) {
    const styles = descendantsNamed(content, 'list-style');
    const numbered = styles.filter((style) => attribute(firstNamed(style, 'list-level-style-number'), 'level') === '1');
    this.#numberedLists = new Set(numbered.map((style) => attribute(style, 'name')));
  }

  blocksAsHtml(parent: Element): string {
    return parent.children
      .filter(isTag)
      .map((block) =>
        localName(block) === 'section'
          ? this.blocksAsHtml(block)
          : this.#asHtml(block) + this.#pending.splice(0).join(''),
      )
      .join('');
  }

  #asHtml(node: ChildNode): string {
    if (isText(node)) return escapeUTF8(node.data);
    if (!isTag(node) || UNSEEN.has(localName(node)) || node.name === 'svg:title') return '';
    const name = localName(node);
    switch (name) {
      case 's':
      case 'tab':
        return ' ';
      case 'line-break':
        return isInHeading(node) ? ' ' : '<br>';
      case 'h': {
        const level = Math.min(6, count(node, 'outline-level'));
        return `<h${level}>${this.#inside(node)}</h${level}>`;
      }
      case 'a':
        return `<a href="${escapeUTF8(attribute(node, 'href') ?? '')}">${this.#inside(node)}</a>`;
      case 'list':
        return this.#listAsHtml(node);
      case 'table-cell': {
        const spans = `colspan="${count(node, 'number-columns-spanned')}" rowspan="${count(node, 'number-rows-spanned')}"`;
        const cell = `<td ${spans}>${this.#inside(node)}</td>`;
        return cell.repeat(Math.min(MAX_REPEATED_CELLS, count(node, 'number-columns-repeated')));
      }
      case 'note': {
        const kind = attribute(node, 'note-class') === 'endnote' ? 'Endnote' : 'Footnote';
        const label = `${kind} ${escapeUTF8(textIn(firstNamed(node, 'note-citation')))}`;
        this.#defer(`${label}: `, childrenNamed(node, 'note-body'));
        return isInHeading(node) ? '' : ` (${label.toLowerCase()})`;
      }
      case 'annotation': {
        const author = escapeUTF8(textIn(firstNamed(node, 'creator')));
        this.#defer(author ? `Comment by ${author}: ` : 'Comment: ', childrenNamed(node, 'p', 'list'));
        return '';
      }
      case 'text-box':
        this.#defer('', node.children);
        return '';
      default: {
        const tag = name === 'p' && attribute(node, 'style-name') === 'Title' ? 'h1' : HTML_TAGS.get(name);
        return tag ? `<${tag}>${this.#inside(node)}</${tag}>` : this.#inside(node);
      }
    }
  }

  #listAsHtml(list: Element): string {
    // A numbered heading is stored as the only item of a list, and as a list item it would be no heading in Markdown.
    if (firstNamed(list, 'h')) {
      return childrenNamed(list, 'list-item', 'list-header')
        .map((item) => this.blocksAsHtml(item))
        .join('');
    }
    const tag = this.#numberedLists.has(attribute(list, 'style-name')) ? 'ol' : 'ul';
    return `<${tag}>${this.#inside(list)}</${tag}>`;
  }

  #inside(element: Element): string {
    return element.children.map((child) => this.#asHtml(child)).join('');
  }

  #defer(label: string, body: ChildNode[]): void {
    const html = body.map((child) => this.#asHtml(child)).join('');
    this.#pending.push(html.replace('<p>', () => `<p>${label}`));
  }
}

function count(element: Element, name: string): number {
  return Math.max(1, Number.parseInt(attribute(element, name) ?? '', 10) || 1);
}

function isInHeading({ parent }: Element): boolean {
  return (
    parent !== null &&
    isTag(parent) &&
    (localName(parent) === 'h' || (localName(parent) !== 'p' && isInHeading(parent)))
  );
}
