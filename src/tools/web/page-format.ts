import { formatByExtension } from '../documents/format-of.ts';
import type { Format } from '../extract/extract.ts';

const UNLABELLED = /^$|\/octet-stream$|download$/;
const TEXT = /^text\/|[/+](?:json|xml|yaml|javascript)$|\/x-(?:ndjson|yaml|tex)$/;

const MEDIA_TYPES: Record<string, Format> = {
  'application/epub+zip': 'epub',
  'application/vnd.ms-excel': 'xlsx',
  'application/vnd.oasis.opendocument.text': 'odt',
  'application/vnd.openxmlformats-officedocument.presentationml.presentation': 'pptx',
  'application/vnd.openxmlformats-officedocument.spreadsheetml.sheet': 'xlsx',
  'application/vnd.openxmlformats-officedocument.wordprocessingml.document': 'docx',
  'application/x-ipynb+json': 'ipynb',
  'text/markdown': 'markdown',
  'text/x-markdown': 'markdown',
};

/** How a zip archive starts, and how an old or encrypted Office file does. */
const CONTAINER_STARTS = ['PK\x03\x04', '\xD0\xCF\x11\xE0'];
const IN_CONTAINER = new Set<Format | undefined>(['docx', 'epub', 'odt', 'pptx', 'xlsx']);

/** Whether files of this format carry their pictures with them, and so may be much larger than their text. */
export function isPackagedDocument(format: Format | undefined): boolean {
  return format === 'pdf' || format === 'ipynb' || IN_CONTAINER.has(format);
}

/** Whether a body of this media type and file name is worth downloading. */
export function mayBeReadable(mediaType: string, name: string): boolean {
  if (mediaType.endsWith('pdf') || UNLABELLED.test(mediaType) || TEXT.test(mediaType)) return true;
  return isPackagedDocument(claimedFormat(mediaType, name));
}

/**
 * Servers often mislabel documents, and answer a request for one with a page to sign in on. So a body's first bytes count
 * for more than its media type.
 */
export function pageFormat(mediaType: string, name: string, bytes: Buffer): Format | undefined {
  const start = bytes.toString('latin1', 0, 1024);
  const claimed = claimedFormat(mediaType, name);
  if (start.trimStart().startsWith('%PDF-')) return 'pdf';
  if (IN_CONTAINER.has(claimed) && CONTAINER_STARTS.some((magic) => start.startsWith(magic))) return claimed;
  if (mediaType.includes('html')) return 'html';
  if (claimed === 'markdown' || (claimed === 'ipynb' && /^\s*\{\s*"(?:cells|metadata|nbformat)"/.test(start)))
    return claimed;
  if (TEXT.test(mediaType)) return 'text';
  if (/<(?:!doctype html|html|head|body)\b/i.test(start)) return 'html';
  if (mediaType.endsWith('pdf')) return 'pdf';
  return start.includes('\0') ? undefined : 'text';
}

function claimedFormat(mediaType: string, name: string): Format | undefined {
  return Object.hasOwn(MEDIA_TYPES, mediaType) ? MEDIA_TYPES[mediaType] : formatByExtension(name);
}
