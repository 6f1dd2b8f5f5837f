import { createWriteStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { encodeGguf } from './gguf.ts';
import { graniteMetadata, type GraniteConfig, type Tokenizer } from './granite-metadata.ts';
import { graniteTensors } from './granite-tensors.ts';
import { openSafetensors } from './safetensors.ts';

interface ConvertOptions {
  /** Holds the published files. */
  directory: string;
  output: string;
  signal: AbortSignal;
}

/** Writes the published model as GGUF, flushed to disk. llama.cpp's own converter would need PyTorch. */
export async function convertGranite({ directory, output, signal }: ConvertOptions): Promise<void> {
  const readText = (name: string): Promise<string> => readFile(join(directory, name), 'utf8');
  const config: GraniteConfig = JSON.parse(await readText('config.json'));
  const tokenizer: Tokenizer = JSON.parse(await readText('tokenizer.json'));
  const metadata = graniteMetadata(config, tokenizer, await readText('chat_template.jinja'));
  const tensors = graniteTensors(config, await openSafetensors(join(directory, 'model.safetensors')));
  await pipeline(encodeGguf(metadata, tensors), createWriteStream(output, { flush: true }), { signal });
}
