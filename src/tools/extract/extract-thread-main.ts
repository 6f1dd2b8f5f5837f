import { parentPort } from 'node:worker_threads';
import type { Outcome, Source } from './extract.ts';
import { runExtractor } from './run-extractor.ts';

function send(outcome: Outcome): void {
  parentPort?.postMessage(outcome, []);
}

parentPort?.on('message', (source: Source) => {
  runExtractor(source).then(
    (extracted) => send({ extracted }),
    (error: Error) => send({ reason: error.message }),
  );
});
