import { InvalidArgumentError, type Command } from 'commander';
import { DEFAULT_TASK_QUEUE } from '../../contract/names.ts';
import { parseDuration } from '../../core/duration.ts';
import { invalidInput } from '../../core/errors.ts';
import type { WorkerSettings } from '../serve.ts';
import { AGENT_FILE, parseChoices, withAgentFlags, type AgentFlags } from './agent-flags.ts';
import { addPath } from './arguments.ts';

interface WorkerFlags extends Omit<AgentFlags, 'agent'> {
  agent?: string[];
  taskQueue: string;
  grace: string;
}

export function addServe(program: Command): void {
  const serveCommand = program
    .command('serve')
    .description('run a worker, an HTTP API and a web page, until stopped')
    .option('--port <number>', 'the port, or 0 for a free one', portArgument, 7480)
    .option('--host <address>', 'the interface; any but loopback needs TIMEBOX_TOKEN', '127.0.0.1');
  withWorkerFlags(serveCommand).action(async (flags: WorkerFlags & { port: number; host: string }) => {
    const settings = await parseWorkerSettings(flags);
    const { serve } = await import('../serve.ts');
    await serve(settings, { address: flags.host, port: flags.port, version: program.version()! });
  });

  withWorkerFlags(program.command('worker'))
    .description('work on the runs of a task queue, until stopped')
    .action(async (flags: WorkerFlags) => {
      const settings = await parseWorkerSettings(flags);
      const { work } = await import('../serve.ts');
      await work(settings);
    });
}

function withWorkerFlags(command: Command): Command {
  command.option('--agent <file>', `${AGENT_FILE}; may be repeated`, addPath);
  return withAgentFlags(command)
    .option('--task-queue <name>', 'the task queue to poll', DEFAULT_TASK_QUEUE)
    .option('--grace <duration>', 'how long calls in flight may go on after SIGTERM or Ctrl-C', '20s');
}

async function parseWorkerSettings({ taskQueue, grace, agent: files, ...flags }: WorkerFlags): Promise<WorkerSettings> {
  if (taskQueue.trim() === '') throw invalidInput('--task-queue is empty. Give a name, or leave it out.');
  const graceMs = /^0s?$/.test(grace) ? 0 : parseDuration(grace, '--grace');
  const agents = await Promise.all((files ?? [undefined]).map((agent) => parseChoices({ ...flags, agent })));
  return { taskQueue, graceMs, agents };
}

function portArgument(value: string): number {
  if (!/^\d{1,5}$/.test(value.trim()) || Number(value) > 65_535) throw new InvalidArgumentError('Give 0 to 65535.');
  return Number(value);
}
