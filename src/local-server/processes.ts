import { readdir, readFile } from 'node:fs/promises';
import { runProgram } from './run-program.ts';

/** A process id means nothing after a reboot, so processes are recognised by their command lines. */
interface RunningProcess {
  pid: number;
  /** The arguments joined by spaces. For a zombie, which has ended but was not yet collected, it holds none of them. */
  command: string;
}

/** Every process that this user can see. */
export async function listProcesses(): Promise<RunningProcess[]> {
  if (process.platform !== 'linux') return parseTable(await processTable());
  const pids = (await readdir('/proc')).map(Number).filter(Number.isInteger);
  const processes: RunningProcess[] = [];
  for (const pid of pids) processes.push({ pid, command: await commandOf(pid) });
  return processes;
}

/** A process's command line; empty when there is no such process. */
export async function commandOf(pid: number): Promise<string> {
  if (process.platform !== 'linux') return (await listProcesses()).find((entry) => entry.pid === pid)?.command ?? '';
  // Slim Linux images have no `ps`.
  const command = await readFile(`/proc/${pid}/cmdline`, 'utf8').catch(() => '');
  return command.replaceAll('\0', ' ').trim();
}

async function processTable(): Promise<string> {
  if (process.platform !== 'win32') return runProgram('ps', ['-A', '-ww', '-o', 'pid=', '-o', 'args=']);
  const query = "Get-CimInstance Win32_Process | ForEach-Object { '{0} {1}' -f $_.ProcessId, $_.CommandLine }";
  return (await runProgram('powershell', ['-NoProfile', '-Command', query])).replaceAll('"', '');
}

function parseTable(table: string): RunningProcess[] {
  return [...table.matchAll(/^ *(\d+) +(.*)$/gm)].map(([, pid, command = '']) => ({ pid: Number(pid), command }));
}
