import { format } from 'numfmt';

/** Excel shows its default dates in the order of whoever opens the file. ISO's order cannot be mistaken for another. */
const REGIONAL_DATES = new Map([
  ['m/d/yyyy', 'yyyy-mm-dd'],
  ['m/d/yyyy h:mm', 'yyyy-mm-dd hh:mm'],
]);

/** A number, or a date's count of days, as a cell or a chart with this number format shows it. */
export function showNumber(value: number, pattern = 'General'): string {
  const plain = String(Number(value.toPrecision(15)));
  // The General format shortens a number to fit its column, which would make 4.00638E+12 of a bar code.
  if (/^(?:general|@)$/i.test(pattern)) return plain;
  return format(REGIONAL_DATES.get(pattern) ?? pattern, value, { throws: false, invalid: plain, overflow: plain });
}
