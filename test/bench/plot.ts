import type { AnsweredRow } from './answered-on-time.ts';

const ROW = 30;
const LEFT = 230;
const WIDTH = 420;

/** The share of runs that were answered on time, as an SVG bar chart. */
export function plotAnswered(rows: [policy: string, AnsweredRow][]) {
  const bars = rows.map(([policy, { answeredPercent, reserveSeconds }], place) => {
    const y = 44 + place * ROW;
    const width = Math.round((WIDTH * answeredPercent) / 100);
    return `<text x="${LEFT - 10}" y="${y + 15}" text-anchor="end">${policy}</text>
<rect x="${LEFT}" y="${y}" width="${width}" height="21" rx="2" fill="${reserveSeconds > 0 ? '#1c7c54' : '#8a94a3'}"/>
<text x="${LEFT + width + 6}" y="${y + 15}">${answeredPercent}%</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${LEFT + WIDTH + 70}" height="${52 + rows.length * ROW}" font-family="sans-serif" font-size="13" fill="#1d2430">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="25" font-size="15" font-weight="bold">Runs with an answer at the deadline (recorded timings, scripted model)</text>
${bars.join('\n')}
</svg>
`;
}
