import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';
import { extractText } from './extract-text.ts';
import type { Extracted, Source } from './extract.ts';
import { joinParts } from './places.ts';

/** A notebook stores a text either whole or as a list of its lines. */
const multiline = z
  .union([z.string(), z.array(z.string()).transform((lines) => lines.join(''))])
  .optional()
  .catch(undefined);

const outputSchema = z.object({
  text: multiline,
  data: z
    .object({ 'text/markdown': multiline, 'text/plain': multiline, 'text/html': multiline, 'text/latex': multiline })
    .optional(),
  ename: multiline,
  evalue: multiline,
});

const cellSchema = z.object({ cell_type: z.string(), source: multiline, outputs: z.array(outputSchema).nullish() });

const notebookSchema = z.object({
  cells: z.array(cellSchema),
  metadata: z.object({ title: multiline, language_info: z.object({ name: multiline }).nullish() }).nullish(),
});

/** Each cell with its text outputs. Cells are numbered from the top, and not by the order in which they were run. */
export async function extractIpynb(source: Source): Promise<Extracted> {
  const { cells, metadata } = parseNotebook(extractText(source).text);
  const parts = [];
  for (const [index, { cell_type: type, source: content = '', outputs }] of cells.entries()) {
    const blocks = [type === 'code' ? fence(content, metadata?.language_info?.name) : content];
    const output = (await Promise.all((outputs ?? []).map(outputText))).filter((text) => text.trim() !== '');
    if (output.length > 0) blocks.push(`Output:\n${fence(output.map(asLastDrawn).join('\n'))}`);
    const text = blocks.join('\n\n').replaceAll(/\r\n?/g, '\n').replaceAll(BASE64, '');
    parts.push({ label: `cell ${index + 1}`, text });
  }
  return { title: metadata?.title?.trim() || undefined, ...joinParts(parts) };
}

function parseNotebook(json: string): z.infer<typeof notebookSchema> {
  try {
    return notebookSchema.parse(JSON.parse(json));
  } catch (cause) {
    throw new Error('it is not a valid notebook of format 4; open it in Jupyter and save it again', { cause });
  }
}

/** A picture in a `data:` URL, or a long run of base64 that a cell printed. A run of capitals, such as DNA, is not one. */
const BASE64 = /data:[\w/+.-]+;base64,[\w+/=]*|(?<![\w+/])(?=[\w+/]{0,99}\d)(?=[\w+/]{0,99}[a-z])[\w+/]{500}[\w+/]*=*/g;

/** What Python prints for an object that is meant to be drawn, such as `<Figure size 640x480 with 1 Axes>`. */
const STAND_IN = /^\[?<[^\n]*>\]?$/;

async function outputText({ text, data, ename, evalue }: z.infer<typeof outputSchema>): Promise<string> {
  if (ename !== undefined) return `${ename}: ${evalue ?? ''}`;
  const plain = text ?? data?.['text/markdown'] ?? data?.['text/plain'];
  if (plain !== undefined && (text !== undefined || !STAND_IN.test(plain))) return plain;
  const html = data?.['text/html'];
  if (html !== undefined) return (await import('./html-as-markdown.ts')).documentAsMarkdown(html);
  return data?.['text/latex'] ?? (plain?.startsWith('<class ') ? plain : '');
}

/** A progress bar draws its line again after each carriage return, and only the last drawing is seen. */
function asLastDrawn(output: string): string {
  const lines = stripVTControlCharacters(output).trimEnd().split('\n');
  return lines.map((line) => line.split('\r').findLast((drawing) => drawing !== '') ?? '').join('\n');
}

function fence(code: string, language = ''): string {
  if (code.trim() === '') return '';
  let marks = '```';
  while (code.includes(marks)) marks += marks;
  return `${marks}${language}\n${code.trimEnd()}\n${marks}`;
}
