import type { LlamaContextSequence, SequenceEvaluateOptions, Token } from 'node-llama-cpp';
import { createPieceDecoder } from './piece-decoder.ts';

interface GenerateOptions {
  prompt: Token[];
  maxTokens: number;
  sampling: SequenceEvaluateOptions;
  signal: AbortSignal;
  /** Gets the reply in whole characters. A marker such as `<tool_call>` arrives as a piece of its own. */
  onPiece: (piece: string) => void;
}

export interface Generation {
  reusedTokens: number;
  outputTokens: number;
  truncated: boolean;
}

/** llama.cpp cannot be stopped inside a batch, so this bounds the work done after an abort. */
const batchTokens = 64;

/** Continues `prompt`. The caller must have `sequence` to itself until this settles. */
export async function generate(sequence: LlamaContextSequence, options: GenerateOptions): Promise<Generation> {
  const { prompt, maxTokens, sampling, signal, onPiece } = options;
  // The last token is always evaluated afresh, because sampling needs its logits.
  const reusedTokens = await evaluatePrefix(sequence, prompt.slice(0, -1), signal);
  const decode = createPieceDecoder(sequence.model);
  let outputTokens = 0;

  for await (const token of sequence.evaluate(prompt.slice(-1), sampling)) {
    signal.throwIfAborted();
    const piece = decode(token);
    if (piece) onPiece(piece);
    if (++outputTokens >= maxTokens) break;
  }
  return { reusedTokens, outputTokens, truncated: outputTokens >= maxTokens };
}

/** Brings the sequence to exactly `tokens`, and returns how many of them it already held. */
async function evaluatePrefix(sequence: LlamaContextSequence, tokens: Token[], signal: AbortSignal): Promise<number> {
  signal.throwIfAborted();
  await sequence.adaptStateToTokens(tokens, false);
  const reused = sequence.nextTokenIndex;
  for (let start = reused; start < tokens.length; start += batchTokens) {
    await sequence.evaluateWithoutGeneratingNewTokens(tokens.slice(start, start + batchTokens));
    signal.throwIfAborted();
  }
  return reused;
}
