/** Under npm one Ctrl-C arrives twice: from the terminal, and passed on. */
const SAME_KEYPRESS_MS = process.env.npm_command === undefined ? 0 : 500;

/** Answers each Ctrl-C with the next of `responses`. */
export function onInterrupts(responses: (() => void)[]): void {
  let count = 0;
  let lastAt = -Infinity;
  process.on('SIGINT', () => {
    if (performance.now() - lastAt < SAME_KEYPRESS_MS) return;
    lastAt = performance.now();
    responses[count++]?.();
  });
}

/** Gives SIGHUP, which a terminal sends as it closes, to the listeners of SIGTERM. With none, it ends the process as usual. */
export function treatHangUpAsTermination(): void {
  process.on('SIGHUP', function onHangUp() {
    if (!process.emit('SIGTERM', 'SIGTERM')) process.off('SIGHUP', onHangUp).kill(process.pid, 'SIGHUP');
  });
}
