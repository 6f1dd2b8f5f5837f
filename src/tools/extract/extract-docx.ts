import mammoth from 'mammoth';
import { Archive } from './archive.ts';
import type { Extracted, Source } from './extract.ts';
import { documentAsMarkdown } from './html-as-markdown.ts';
import { withHeadingPlaces } from './markdown-headings.ts';

export async function extractDocx({ bytes }: Source): Promise<Extracted> {
  const archive = await Archive.open(bytes, 'Word');
  const { value } = await mammoth
    .convertToHtml(
      { buffer: Buffer.from(await archive.repackXml(fillLateRows)) },
      {
        convertImage: mammoth.images.imgElement(() => Promise.resolve({ src: '' })),
        styleMap: ["p[style-name='Title'] => h1:fresh"],
        transformDocument: placeNotes,
      },
    )
    .catch((cause: unknown) => {
      throw archive.invalid(cause);
    });
  return withHeadingPlaces({ text: documentAsMarkdown(value) });
}

const LATE_ROW = /<w:gridBefore w:val="(\d{1,2})"[^]{0,2000}?(?=<w:tc[\s>])/g;

/** A row may start some columns in. Mammoth ignores that, which would put the row's cells under the wrong headers. */
function fillLateRows(xml: Buffer): Buffer {
  if (!xml.includes('<w:gridBefore')) return xml;
  return Buffer.from(xml.toString().replaceAll(LATE_ROW, (start, count) => start + '<w:tc/>'.repeat(Number(count))));
}

/** The parts of Mammoth's document model that are used here. Mammoth has no types for it. */
interface WordNode {
  type: string;
  children?: WordNode[];
  value?: string;
  styleName?: string | null;
  numbering?: object | null;
  noteType?: 'footnote' | 'endnote';
  commentId?: string;
}

interface WordDocument {
  children: WordNode[];
  notes: { resolve(reference: WordNode): { body: WordNode[] } | null };
  comments: { commentId: string; authorName: string | null; body: WordNode[] }[];
}

/**
 * Puts each footnote, endnote and comment after the paragraph, list or table that it is about. At the end of the document
 * it would be found without that text, and be cited under the last heading.
 */
function placeNotes(document: WordDocument): WordDocument {
  const comments = new Map(document.comments.map((comment) => [comment.commentId, comment]));
  const counts = { footnote: 0, endnote: 0 };
  const pending: WordNode[] = [];

  function addNote(label: string, body: WordNode[] = []): void {
    const [first, ...rest] = body;
    const opening = { type: 'text', value: `${label}: ` };
    if (first?.type !== 'paragraph') pending.push({ type: 'paragraph', children: [opening] }, ...body);
    else pending.push({ type: 'paragraph', children: [opening, ...(first.children ?? [])] }, ...rest);
  }

  function takeNotes(node: WordNode, isInHeading: boolean): WordNode[] {
    if (node.type === 'commentReference') {
      const comment = comments.get(node.commentId ?? '');
      // Deleting it stops a comment that refers to itself from being added for ever.
      comments.delete(node.commentId ?? '');
      if (comment) addNote(comment.authorName ? `Comment by ${comment.authorName}` : 'Comment', comment.body);
      return [];
    }
    if (node.type === 'noteReference' && node.noteType) {
      const name = `${node.noteType} ${++counts[node.noteType]}`;
      const note = document.notes.resolve(node);
      addNote(name.charAt(0).toUpperCase() + name.slice(1), note?.body);
      return isInHeading ? [] : [{ type: 'text', value: ` (${name})` }];
    }
    const isHeading = isInHeading || /^(?:heading|title)/i.test(node.styleName ?? '');
    // Word raises a note's number, and the words that replace the number should stay on the line.
    const plain = node.children?.some(({ type }) => type === 'noteReference') ? { verticalAlignment: 'baseline' } : {};
    return [{ ...node, ...plain, children: node.children?.flatMap((child) => takeNotes(child, isHeading)) }];
  }

  const children = document.children.flatMap((block, index) => {
    const blocks = takeNotes(block, false);
    const next = document.children[index + 1];
    if (block.numbering && next?.numbering && !/^heading/i.test(next.styleName ?? '')) return blocks;
    // A footnote can have a comment on it, so there is a second round.
    const placePending = () => pending.splice(0).flatMap((note) => takeNotes(note, false));
    return [...blocks, ...placePending(), ...placePending()];
  });
  return { ...document, children };
}
