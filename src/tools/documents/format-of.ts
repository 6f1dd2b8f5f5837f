import { extname } from 'node:path';
import isBinaryPath from 'is-binary-path';
import type { Format } from '../extract/extract.ts';

const EXTENSIONS: Record<Exclude<Format, 'text'>, string> = {
  csv: 'csv tsv',
  docx: 'docx docm dotx',
  epub: 'epub',
  html: 'html htm xhtml',
  ipynb: 'ipynb',
  json: 'json jsonl',
  markdown: 'md markdown mdx qmd rmd',
  odt: 'odt ott',
  pdf: 'pdf',
  pptx: 'pptx pptm ppsx potx',
  xlsx: 'xlsx xlsm xltx xls',
};

/** Documents that cannot be read, under the format that their own program can save them in. */
const SAVE_AS = { docx: 'doc dot rtf pages', pptx: 'ppt pps odp', xlsx: 'xlsb ods numbers' };

const MEDIA = {
  image:
    'apng arw avif bmp cr2 cr3 dng gif heic heif icns ico jfif jp2 jpeg jpg jxl nef orf png psd raf svg svgz tga tif tiff webp xcf',
  audio: 'aac aif aiff amr caf flac m4a m4b mid midi mka mp3 oga ogg opus wav weba wma',
  video: '3g2 3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg ogv vob webm wmv',
};

/** Judges by the name alone, so that a file that cannot be read costs nothing. Throws why it cannot. */
export function formatOf(file: string): Format {
  const format = formatByExtension(file);
  if (format) return format;
  const saveAs = lookUp(SAVE_AS, file);
  if (saveAs) throw new Error(`${extname(file).toLowerCase()} files cannot be read; save it as .${saveAs}`);
  if (isMedia(file)) throw new Error('it is an image, audio or video, and only text is read');
  if (isBinaryPath(file)) throw new Error('it is not text, or a kind of document that can be read');
  return 'text';
}

export function formatByExtension(file: string): Format | undefined {
  return lookUp(EXTENSIONS, file);
}

export function isMedia(file: string): boolean {
  return lookUp(MEDIA, file) !== undefined;
}

function lookUp<Key extends string>(extensions: Record<Key, string>, file: string): Key | undefined {
  const extension = extname(file).slice(1).toLowerCase();
  return (Object.keys(extensions) as Key[]).find((key) => extensions[key].split(' ').includes(extension));
}
