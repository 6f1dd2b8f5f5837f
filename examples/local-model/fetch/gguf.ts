import type { StoredTensor } from './safetensors.ts';

type GgufValue =
  | string
  | boolean
  | { uint32: number }
  | { float32: number }
  | { strings: string[] }
  | { int32s: number[] };

export type GgufMetadata = Record<string, GgufValue>;

export interface GgufTensor extends StoredTensor {
  name: string;
  type: keyof typeof tensorTypes;
}

const version = 3;
const alignment = 32;
const valueTypes = { uint32: 4, int32: 5, float32: 6, boolean: 7, string: 8, array: 9 };
const tensorTypes = { f32: { id: 0, bytes: 4 }, bf16: { id: 30, bytes: 2 } };

/** The bytes of a GGUF file. Only one tensor is in memory at a time. */
export async function* encodeGguf(metadata: GgufMetadata, tensors: GgufTensor[]): AsyncGenerator<Buffer> {
  const entries = Object.entries(metadata);
  yield padded(
    Buffer.concat([
      Buffer.from('GGUF'),
      uint32(version),
      uint64(tensors.length),
      uint64(entries.length),
      ...entries.flatMap(([key, value]) => [string(key), ...encodeValue(value)]),
      ...encodeIndex(tensors),
    ]),
  );
  for (const tensor of tensors) yield padded(await tensor.read());
}

function encodeValue(value: GgufValue): Buffer[] {
  if (typeof value === 'string') return [uint32(valueTypes.string), string(value)];
  if (typeof value === 'boolean') return [uint32(valueTypes.boolean), Buffer.of(Number(value))];
  if ('uint32' in value) return [uint32(valueTypes.uint32), uint32(value.uint32)];
  if ('float32' in value) return [uint32(valueTypes.float32), Buffer.from(Float32Array.of(value.float32).buffer)];
  if ('strings' in value) return array(valueTypes.string, value.strings.map(string));
  return array(valueTypes.int32, value.int32s.map(uint32));
}

function* encodeIndex(tensors: GgufTensor[]): Generator<Buffer> {
  let offset = 0;
  for (const { name, shape, type } of tensors) {
    const { id, bytes } = tensorTypes[type];
    yield* [string(name), uint32(shape.length), ...shape.toReversed().map(uint64), uint32(id), uint64(offset)];
    offset += aligned(shape.reduce((product, size) => product * size, bytes));
  }
}

function array(type: number, items: Buffer[]): Buffer[] {
  return [uint32(valueTypes.array), uint32(type), uint64(items.length), Buffer.concat(items)];
}

function string(text: string): Buffer {
  return Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);
}

function uint32(value: number): Buffer {
  return Buffer.from(Uint32Array.of(value).buffer);
}

function uint64(value: number): Buffer {
  return Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
}

function aligned(length: number): number {
  return Math.ceil(length / alignment) * alignment;
}

function padded(data: Buffer): Buffer {
  return data.length % alignment === 0 ? data : Buffer.concat([data], aligned(data.length));
}
