// Each test compares a reference page with a list that it takes from the code. So it fails both for a thing that the page lacks,
// and for one that the page has and the code does not.
import { describe, expect, test, vi } from 'vitest';
import { addDetachRoute } from '../../src/cli/detach.ts';
import { EXIT, exitCodeOfError, exitCodeOfResult } from '../../src/cli/output/exit-codes.ts';
import { createTimeboxProgram } from '../../src/cli/timebox-program.ts';
import { TimeboxError } from '../../src/core/errors.ts';
import type { RunResult } from '../../src/core/run-status.ts';
import { statusOf, type StopReason } from '../../src/core/stop-cause.ts';
import { createApp } from '../../src/http/create-app.ts';
import type { Backend } from '../../src/http/route.ts';
import { namesIn, namesUnder, readPage, rowsUnder } from './markdown.ts';
import { findAll, findVariables, readDeclared, readSources } from './read-code.ts';

const declared = readDeclared();
const sources = readSources();

function appWith(backend: Partial<Backend> = {}) {
  return createApp(backend as Backend, { version: '0' });
}

describe('settings.md', () => {
  const page = readPage('docs/reference/settings.md');

  test('has exactly the options and members that the package declares', () => {
    const sections = page.tables.flatMap(({ headings }) => headings[1] ?? []);
    expect(Object.fromEntries(sections.map((name) => [name, namesUnder(page, name)]))).toEqual(declared.Settings);
  });

  test("has exactly the fields that each of an agent's callbacks is given", () => {
    const rows = rowsUnder(page, 'What callbacks are given').map(([name, fields]) => [
      name!.text,
      namesIn(fields!).sort(),
    ]);
    expect(Object.fromEntries(rows)).toEqual(declared.Callbacks);
  });

  test('names every value that the package exports', () => {
    const named = page.code.flatMap((code) => code.match(/\w+/g) ?? []);
    const exported = Object.values(declared.Exports!).flat();
    expect(exported).toContain('defineAgent');
    expect(exported.filter((name) => !named.includes(name))).toEqual([]);
  });
});

describe('flags.md', () => {
  const page = readPage('docs/reference/flags.md');
  const { commands } = createTimeboxProgram();

  test('has exactly the commands, each with its arguments', () => {
    const inCode = commands.map((command) => [
      command.name(),
      command.registeredArguments.map(({ required }) => (required ? 'required' : 'optional')),
    ]);
    const onPage = rowsUnder(page, 'Commands').map(([usage]) => {
      const [name, ...words] = usage!.text.split(' ');
      return [name, words.map((word) => (word.startsWith('[') ? 'optional' : 'required'))];
    });
    expect(Object.fromEntries(onPage)).toEqual(Object.fromEntries(inCode));
  });

  test('has exactly the flags of each command, and shows which take a value', () => {
    const inCode = commands.flatMap((command) =>
      command.options.map(({ long, required }) => `${command.name()} ${long}${required ? ' VALUE' : ''}`),
    );
    const onPage = page.tables
      .filter(({ headings }) => headings.includes('Flags'))
      .flatMap(({ intro, rows }) => {
        const flags = rows.flatMap(([flag]) => flag!.code).map((flag) => flag.replace(/ .*/, ' VALUE'));
        return intro.code.flatMap((command) => flags.map((flag) => `${command} ${flag}`));
      });
    expect(onPage.sort()).toEqual(inCode.sort());
  });

  test('has exactly the environment variables that the code reads', () => {
    const forms = findVariables(sources);
    const onPage = namesUnder(page, 'Environment variables');
    expect({
      missing: forms.filter((form) => !onPage.some((name) => form.test(name))),
      neverRead: onPage.filter((name) => !forms.some((form) => form.test(name))),
    }).toEqual({ missing: [], neverRead: [] });
  });

  test('has exactly the exit codes', () => {
    expect(namesUnder(page, 'Exit codes')).toEqual(Object.values(EXIT).map(String).sort());
  });
});

describe('routes.md', () => {
  const page = readPage('docs/reference/routes.md');
  const rows = page.tables.filter(({ headings }) => !headings.includes('Streams')).flatMap((table) => table.rows);

  test('has exactly the routes of the server', () => {
    const app = appWith();
    addDetachRoute(app, '', vi.fn());
    const inCode = app.routes
      .filter(({ method }) => method !== 'ALL')
      .map(({ method, path }) => `${method} ${path.replace(/\{.*\}/, '')}`);
    expect(rows.flatMap(([route]) => route!.code).sort()).toEqual([...new Set(inCode)].sort());
  });

  test('has exactly the fields and parameters that each route takes', async () => {
    const { paths } = (await (await appWith().request('/api/openapi.json')).json()) as {
      paths: Record<string, object>;
    };
    const inCode = Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, { parameters, requestBody }]) => {
        const query = (parameters as { name: string; in: string }[]).filter((each) => each.in === 'query');
        const body = requestBody?.content['application/json'].schema.properties ?? {};
        const route = `${method.toUpperCase()} ${path.replaceAll(/\{(\w+)\}/g, ':$1')}`;
        return [route, [...query.map(({ name }) => name), ...Object.keys(body)].sort()] as const;
      }),
    );
    const onPage = rows.map(([route, takes]) => [route!.text, takes!.code.toSorted()] as const);
    const [documented, taken] = [onPage, inCode].map(
      (routes) => new Map(routes.filter(([, names]) => names.length > 0)),
    );
    expect(documented).toEqual(taken);
  });

  test("has exactly the named messages of a tree's stream", () => {
    expect(namesUnder(page, 'Streams')).toEqual(findAll(sources, /'event: (\w+)'/g));
  });
});

describe('events.md', () => {
  const page = readPage('docs/reference/events.md');

  test('has exactly the types of event, the status and the results, each with its fields', () => {
    const onPage = page.headings.slice(1).map((heading) => {
      const tables = page.tables.filter(({ headings }) => headings.at(-1) === heading);
      return [heading, namesUnder({ ...page, tables }, heading)];
    });
    expect(Object.fromEntries(onPage)).toEqual({ ...declared.Events, ...declared.Statuses });
  });
});

describe('errors.md', () => {
  const page = readPage('docs/reference/errors.md');

  test('has exactly the classes, and the reasons why a run or an input ends with no answer', () => {
    const onPage = ['Classes', 'Why a run ended', 'Why an input has no run'].map((name) => [
      name,
      namesUnder(page, name),
    ]);
    expect(Object.fromEntries(onPage)).toEqual(declared.Errors);
  });

  test('has exactly the codes that errors are given', () => {
    const codes = findAll(sources, /(?:new TimeboxError\(|super\(|\{ code:)\s*'([a-z_]+)'/g);
    expect(namesUnder(page, 'Codes')).toEqual(codes);
  });

  test('gives each code its HTTP status and exit code', async () => {
    for (const [code, http, exit] of rowsUnder(page, 'Codes').map((row) => row.map(({ text }) => text))) {
      const error = new TimeboxError(code!, 'It failed.');
      const { status } = await appWith({ check: () => Promise.reject(error) }).request('/api/health');
      // A blank stands only for a code that is given no number of its own.
      expect([code, Number(http || 500), Number(exit || EXIT.failed)]).toEqual([code, status, exitCodeOfError(error)]);
    }
  });

  test('gives each reason its status and exit code', () => {
    for (const [name, status, exit] of rowsUnder(page, 'Why a run ended')) {
      const reason = name!.text as StopReason;
      const result = { reason, status: statusOf({ reason }) } as RunResult;
      expect([reason, status!.text, Number(exit!.text)]).toEqual([reason, result.status, exitCodeOfResult(result)]);
    }
  });
});
