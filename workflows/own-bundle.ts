// The entry of the bundle that Timebox's own workers run. It is loaded once for all runs, so no module under it may
// keep a run's state in a variable of its own.
export * from './index.ts';

// Temporal's SDK captures and source-maps a stack for every promise, which takes most of a workflow task's time. Those
// stacks serve only its `__stack_trace` query. A worker with the plugin bundles `index.ts` and so keeps them.
Reflect.set(Error, 'stackTraceLimit', undefined);
