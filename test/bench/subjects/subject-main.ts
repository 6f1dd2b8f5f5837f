// The process of one subject. It answers calls of the subject's methods.
const [module, settings] = process.argv.slice(2) as [string, string];
process.once('disconnect', () => process.kill(process.pid, 'SIGKILL'));
const subject = await (await import(module)).createSubject(JSON.parse(settings));
subject.peakBytes = () => process.resourceUsage().maxRSS * 1024;
subject.heapBytes = () => (gc!(), process.memoryUsage().heapUsed);

process.on('message', ({ call, method, argument }: { call: number; method: string; argument: unknown }) => {
  Promise.resolve(subject[method]?.(argument)).then(
    (value) => process.send!({ call, value }),
    (error: Error) => process.send!({ call, error: error.stack }),
  );
});
process.send!({ call: 0 });
