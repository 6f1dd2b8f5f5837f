const SLICE_MS = 50;
/**
 * After this many blocks of the event loop, further ones count as time, so that an overloaded process still times out.
 */
const MOST_FORGIVEN_BLOCKS = 10;

/**
 * Waits for `work`, and returns `undefined` if it takes longer than `ms`.
 *
 * Time in which this process's event loop was blocked does not count. After a block Node runs its timers before it
 * reads its sockets, so a plain timer would beat an answer that came long ago, or a request that has yet to be sent.
 */
export function within<Value>(ms: number, work: Promise<Value>): Promise<Value | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<undefined>((resolve) => {
    function count(leftMs: number, blocks: number): void {
      if (leftMs <= 0) return void setImmediate(resolve, undefined);
      const sliceMs = Math.min(leftMs, SLICE_MS);
      const from = performance.now();
      timer = setTimeout(() => {
        const tookMs = performance.now() - from;
        const wasBlocked = tookMs > sliceMs + SLICE_MS && blocks < MOST_FORGIVEN_BLOCKS;
        if (wasBlocked) count(Math.max(leftMs - sliceMs, SLICE_MS), blocks + 1);
        else count(leftMs - tookMs, blocks);
      }, sliceMs);
    }
    count(ms, 0);
  });
  return Promise.race([work, timeUp]).finally(() => clearTimeout(timer));
}
