// Each list here is read from the built release itself, and none is written down.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { expect, onTestFinished, test } from 'vitest';
import { startDevServer } from '../support/dev-server.ts';
import { PRESENT, RELEASE, skipWithoutRelease, startProject, type Project } from './project.ts';

skipWithoutRelease();

/** Lists names with the release and then with the present code. `sample` shows that the listing works. */
async function expectKept(sample: string[], list: (project: Project) => Promise<string[]>) {
  const project = await startProject();
  const released = await list(project);
  expect(released).toEqual(expect.arrayContaining(sample));
  await project.upgrade();
  const present = new Set(await list(project));
  expect(released.filter((name) => !present.has(name))).toEqual([]);
}

async function releasedEntries() {
  const { exports } = JSON.parse(await readFile(join(RELEASE, 'package.json'), 'utf8'));
  return Object.entries<{ types?: string }>(exports).flatMap(([entry, { types }]) =>
    types ? { specifier: `timebox-agent${entry.slice(1)}`, declarations: join(RELEASE, types) } : [],
  );
}

test('every exported value, workflow and activity is still there', async () => {
  const program = `
    for (const specifier of process.argv.slice(2)) {
      for (const name of Object.keys(await import(specifier))) console.log(specifier, name);
    }
    const { timeboxPlugin } = await import('timebox-agent/worker');
    for (const name of Object.keys(timeboxPlugin({ agents: [] }).configureWorker({}).activities)) console.log(name);`;
  const specifiers = (await releasedEntries()).map(({ specifier }) => specifier);
  await expectKept(
    ['timebox-agent defineAgent', 'timebox-agent/workflows agentRun', 'timeboxRunTool'],
    async (project) => {
      await project.write('names.js', program);
      return (await project.outputOf(['names.js', ...specifiers])).split('\n');
    },
  );
});

test('every exported type is still there, with each of its options, methods, fields and values', async () => {
  const lines = (await releasedEntries()).map(async ({ specifier, declarations }, index) => {
    const names = (await readFile(declarations, 'utf8')).match(/\w+(?=,| \})/g)!;
    return `import type { ${names.map((name) => `${name} as ${name}${index}`).join()} } from '${specifier}';`;
  });
  const importOf = (name: string, version: string, entry: string) =>
    `import type * as ${name} from ${JSON.stringify(join(version, 'dist', entry, 'index.js'))};`;
  const entries = { Main: 'src', Testing: 'src/testing', Research: 'src/research', Workflows: 'workflows' };
  const imports = Object.entries(entries).flatMap(([name, entry]) => [
    importOf(`Old${name}`, RELEASE, entry),
    importOf(`New${name}`, PRESENT, entry),
  ]);
  const data = ['Main.RunStatus', 'Main.RunEvent', 'Main.RunOptions', 'Workflows.RunInput', 'Testing.ScriptedTurn'];
  const objects = [
    ...['Agent', 'Tool', 'ToolContext', 'RunHandle', 'Timebox', 'TimeboxClient'].map((name) => `Main.${name}`),
    'Testing.TestEnvironment',
    'Testing.TestEnvironmentOptions',
    'Research.ResearchOptions',
  ];

  const project = await startProject();
  await project.upgrade();
  await project.write(
    'names.ts',
    `${[...(await Promise.all(lines)), ...imports].join('\n')}
    // Every path into a value, with the string at its end if that is one of a fixed set: ".toolCalls.state=denied".
    type Paths<T, Path extends string = T extends { type: infer Tag extends string } ? Tag : ''> =
      T extends string ? (string extends T ? Path : \`\${Path}=\${T}\`)
      : T extends Date | Function ? Path
      : T extends readonly (infer Item)[] ? Paths<Item, Path>
      : T extends object ? { [Key in keyof T & string]: Paths<T[Key], \`\${Path}.\${Key}\`> }[keyof T & string]
      : Path;
    type Each<T> = T extends unknown ? Paths<T> : never;
    type None<Lost extends never> = Lost;
    type Sample<Some extends Each<OldMain.RunEvent>> = Some;
    type _ = Sample<'tool_call_ended.state=denied'>;
    ${data.map((type, index) => `type Data${index} = None<Exclude<Each<Old${type}>, Each<New${type}>>>;`).join('\n')}
    ${objects.map((type, index) => `type Keys${index} = None<Exclude<keyof Old${type}, keyof New${type}>>;`).join('\n')}`,
  );
  await expect(project.compile('names.ts')).resolves.toBeUndefined();
});

test('every command and flag is still there', async () => {
  let commands: string[] | undefined;
  await expectKept(['run --budget', 'serve --port', 'prune --older-than'], async (project) => {
    commands ??= (await project.timebox('--help')).match(/(?<=^ {2})\w+(?= \[options\])/gm)!;
    const flags: string[] = [];
    for (const command of commands) {
      const help = await project.timebox(command, '--help');
      const named = help.match(/^ {2}-[\w-]+(, -[\w-]+)?/gm)!.flatMap((line) => line.trim().split(', '));
      flags.push(...named.map((flag) => `${command} ${flag}`));
    }
    return flags;
  });
});

test('every route, and every query, signal and update of a run, is still there', async () => {
  const server = await startDevServer();
  onTestFinished(() => server.stop());
  const connection = await Connection.connect({ address: server.address });
  onTestFinished(() => connection.close());

  const sample = [
    'post /api/runs/{id}/extend',
    'get /page/runs/{id}',
    'query remaining',
    'update control',
    'signal cut',
  ];
  await expectKept(sample, async (project) => {
    const flags = ['--model', 'openai-compatible:scripted', '--no-web'];
    const { url, child, ended } = await project.serve(flags, { TEMPORAL_ADDRESS: server.address });
    const ask = (path: string, init?: RequestInit): Promise<any> =>
      fetch(url + path, init).then((reply) => reply.json());
    const { paths } = await ask('/api/openapi.json');
    const routes = Object.entries<object>(paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => `${method} ${path}`),
    );

    const { runId } = await ask('/api/runs', { method: 'POST', body: '{ "prompt": "Go.", "budget": "5m" }' });
    const workflow = new Client({ connection }).workflow.getHandle(runId);
    await workflow.result();
    const { definition } = await workflow.query<any>('__temporal_workflow_metadata');
    const handlers = ['query', 'signal', 'update'].flatMap((kind) =>
      definition[`${kind}Definitions`].map(({ name }: { name: string }) => `${kind} ${name}`),
    );

    // These are not in the API's description.
    for (const path of ['/', '/page/runs/{id}']) {
      if ((await fetch(url + path.replace('{id}', runId))).ok) routes.push(`get ${path}`);
    }
    child.kill('SIGTERM');
    await ended;
    return [...routes, ...handlers];
  });
});
