import { execFile } from 'node:child_process';
import { stripVTControlCharacters } from 'node:util';

/** Runs a program to its end and returns its stdout. A failure's message is one line of what the program said. */
export function runProgram(file: string, args: readonly string[], options: { cwd?: string } = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(file, args, { ...options, maxBuffer: Infinity, windowsHide: true }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const said = stripVTControlCharacters(`${stderr}\n${stdout}`).split('\n');
      const lines = said.map((line) => line.trim()).filter(Boolean);
      const reason = lines.find((line) => /error|critical/i.test(line)) ?? lines[0];
      reject(new Error(reason ?? `ended with ${error.signal ?? error.code}`, { cause: error }));
    });
  });
}
