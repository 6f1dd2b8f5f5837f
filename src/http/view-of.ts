import MarkdownIt from 'markdown-it';
import { bestText } from '../client/best-text.ts';
import { stateOf } from '../store/read-run.ts';
import { RunRecord } from '../store/run-record.ts';
import { noticeAt } from '../core/marks.ts';
import type { RunView } from './page/view.ts';
import { readLanes } from './read-lanes.ts';
import type { Backend } from './route.ts';

/** HTML in the text stays text. An image would be a request, to a host of the model's choice, that nobody clicked. */
const markdown = new MarkdownIt({ html: false, linkify: true }).disable('image');
markdown.validateLink = (url) => /^https?:\/\//i.test(url);

export async function viewOf(backend: Backend, id: string): Promise<RunView> {
  const record = new RunRecord(backend.store, id);
  const [status, log] = await Promise.all([backend.get<unknown>(id).status(), record.readLog()]);
  const state = log.length > 0 ? stateOf(log) : undefined;
  const text = bestText(status)?.value ?? null;
  const { lanes, writing } = await readLanes(record, log);
  return {
    status,
    now: Date.now(),
    events: log.length,
    noticeAt: state ? noticeAt(state) : null,
    lanes,
    writing: status.status === 'running' ? writing : null,
    reportHtml: text === null ? null : markdown.render(typeof text === 'string' ? text : asCodeBlock(text)),
  };
}

function asCodeBlock(value: unknown): string {
  return JSON.stringify(value, null, 2).replaceAll(/^/gm, '    ');
}
