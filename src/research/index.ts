export { researchAgent, type ResearchOptions } from './research-agent.ts';
export { reportAsHtml } from './report-html.ts';
export { readReport, type Report } from './report.ts';
