import type { Reading } from '../extract/reading.ts';

/** What the model is told: the readings, each under its heading, and then the note. */
export interface Reply {
  readings: (Reading & { heading: string })[];
  note?: string;
  /** What a warning calls each secret that the readings' documents had. */
  removedSecrets?: string[];
}

/** Labels are asked for one at a time, so they are numbered in the order that the model reads them. */
export async function presentReply(
  { readings, note }: Reply,
  labelOf?: (reading: Reading) => Promise<string>,
): Promise<string> {
  const blocks: string[] = [];
  for (const { heading, ...reading } of readings) {
    // Beside a label, a second pair of brackets would look like something to cite.
    const line = labelOf ? `${await labelOf(reading)} ${heading}` : `[${heading}]`;
    blocks.push(`${line}\n${reading.text}`);
  }
  return [...blocks, ...(note === undefined ? [] : [note])].join('\n\n');
}
