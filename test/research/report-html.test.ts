import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { expect, inject, onTestFinished, test } from 'vitest';
import { readReport, reportAsHtml, researchAgent } from '../../src/research/index.ts';
import { callTo, finishScriptedRun, toolOf } from '../runs/scripted-run.ts';
import { startCli } from '../support/cli.ts';
import type { ScriptedRequest } from '../support/scripted-provider.ts';
import { passage, reportOf } from './made-up-report.ts';

const executablePath = inject('programs').chromium;
const MARKUP = '<img src=x onerror="document.title=7"></blockquote><script>document.title=7</script>';
const FERRY = `# Harbour\n\nIt opened in 1921.\n\n## Timetable\n\nThe ferry leaves at noon. ${MARKUP}\n`;
const labelIn = ({ rawBody }: ScriptedRequest) => /\[S[\da-f]{6}]/.exec(rawBody)![0];

async function startResearch(...after: ((request: ScriptedRequest) => object)[]) {
  const cli = await startCli((request, index) =>
    index === 0 ? callTo('read_document', { name: 'ferry.md' }) : after[index - 1]!(request),
  );
  await cli.write('ferry.md', FERRY);
  const args = [
    'run',
    'When does it leave?',
    ...cli.modelFlags,
    '--files',
    'ferry.md',
    '--id',
    cli.id,
    '--out',
    'report.html',
  ];
  return { ...cli, args, path: join(cli.directory, 'report.html') };
}

test.skipIf(!executablePath)(
  '--out report.html gives one file in which a citation opens its passage, and all else is text',
  async () => {
    const { run, args, path, id } = await startResearch((request) => ({
      text: `In argv[1] the ferry leaves at noon ${labelIn(request)}. ${MARKUP} [Run](javascript:alert(1)) ![a](a.png)`,
    }));
    expect(await run(args)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('ferry.md, Timetable: “The ferry leaves at noon.”'),
    });
    const data = JSON.parse((await run(['artifacts', id, 'report.json'])).stdout);
    expect(data.passages).toMatchObject([
      { location: 'ferry.md', place: 'Timetable', quotation: 'The ferry leaves at noon.' },
    ]);

    const browser = await chromium.launch({
      executablePath,
      args: ['--host-resolver-rules=MAP * ~NOTFOUND', '--no-proxy-server'],
    });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const requests: string[] = [];
    page.on('request', (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(path).href);

    const opened = page.locator('aside:visible');
    expect(await opened.count()).toBe(0);
    await page.locator('main button').press('Enter');
    expect(await opened.locator('mark').textContent()).toBe('The ferry leaves at noon.');
    expect(await opened.textContent()).toContain(MARKUP);
    expect(await page.locator('main').textContent()).toContain(`In argv[1] the ferry leaves at noon [1]. ${MARKUP}`);
    expect(await page.locator('img, script, a').count()).toBe(0);
    expect(requests).toEqual([pathToFileURL(path).href]);

    await page.emulateMedia({ media: 'print' });
    expect(await opened.count()).toBe(0);
    expect(await page.locator('main').innerText()).toContain('Timetable: “The ferry leaves at noon.”');
  },
);

test('a run that ends with only a draft has that as its page, with its passages', async () => {
  const { run, args, path } = await startResearch(
    (request) => ({ text: `The ferry leaves at noon ${labelIn(request)}.` }),
    () => ({ status: 401 }),
  );
  await run([...args, '--method', 'small', '--draft', '--budget', '1h']);
  expect(await readFile(path, 'utf8')).toMatch(
    /popovertarget="passage-1".*This is a draft.*<mark>The ferry leaves at noon\./s,
  );
});

test("another agent's answer is written to an .html file as it is", async () => {
  const { run, write, modelFlags, directory } = await startCli([{ text: '<h1>Mine</h1>' }]);
  await write('agent.ts', "export default { name: 'research' };");
  await run(['run', 'Go.', '--agent', 'agent.ts', ...modelFlags, '--out', 'page.html']);
  expect(await readFile(join(directory, 'page.html'), 'utf8')).toBe('<h1>Mine</h1>\n');
});

test('the data of a report that another agent has added to is of the whole text', async () => {
  const research = researchAgent({
    method: 'loop',
    tools: { look: toolOf(() => 'The ferry leaves at noon.') },
  });
  const { run, result } = await finishScriptedRun(
    (request, index) => (index === 0 ? callTo('look') : { text: `It leaves at noon ${labelIn(request)}.` }),
    { tools: research.tools, report: async (view) => `Ours.\n\n${await research.report!(view)}` },
  );
  const { markdown, citations } = (await readReport(run))!;
  expect(markdown).toBe(result.output);
  expect(citations.map(({ from, to }) => markdown.slice(from, to))).toEqual(['[1]']);
});

test("a web PDF's passage links to its page, and a citation is a button in a table, in emphasis and in a heading", async () => {
  const read = [
    passage('Saaaaa1', 'https://a.test/x.pdf', 'Ferries leave at noon.', { places: [{ from: 0, label: 'page 7' }] }),
  ];
  const html = reportAsHtml(
    await reportOf('# Noon [Saaaaa1]\n\n**Noon.[Saaaaa1]** Then.\n\n| a |\n|--|\n| Noon [Saaaaa1] |', read),
  );
  expect(html.match(/>\[1]<\/button>/g)).toHaveLength(3);
  expect(html).toContain('<title>Noon</title>');
  expect(html).toContain('<strong>Noon.<button');
  expect(html).toContain('href="https://a.test/x.pdf#page=7"');
});
