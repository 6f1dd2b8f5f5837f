import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from '@huggingface/transformers';

const MODEL = 'Xenova/all-MiniLM-L6-v2';

/** The model as an AI SDK embedding model, run in this process. With a folder, each text's vector is made only once. */
export async function miniLm(folder?: string) {
  const session_options = { intraOpNumThreads: 1, interOpNumThreads: 1 };
  const extract = await pipeline('feature-extraction', MODEL, { dtype: 'fp32', session_options });
  if (folder) mkdirSync(folder, { recursive: true });

  async function embed(text: string): Promise<number[]> {
    const file = folder && join(folder, createHash('sha256').update(text).digest('hex'));
    if (file && existsSync(file)) return [...new Float32Array(new Uint8Array(readFileSync(file)).buffer)];
    const vector = (await extract(text, { pooling: 'mean', normalize: true })).data as Float32Array;
    if (file) {
      writeFileSync(`${file}.part`, vector);
      renameSync(`${file}.part`, file);
    }
    return [...vector];
  }

  return {
    specificationVersion: 'v3',
    provider: 'transformers.js',
    modelId: MODEL,
    async doEmbed({ values }: { values: string[] }) {
      const embeddings = [];
      for (const text of values) embeddings.push(await embed(text));
      return { embeddings };
    },
  } as const;
}
