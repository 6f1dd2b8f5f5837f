import { createRequire } from 'node:module';
import { readFile } from 'node:fs/promises';
import { chromium, type Browser, type Locator, type Page } from 'playwright-core';
import { afterAll, beforeEach, expect, inject, onTestFinished } from 'vitest';
import { PATIENTLY } from './cli.ts';

export const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
const SIZES = { desk: { width: 1280, height: 800 }, phone: { width: 360, height: 740 } };
const AXE = createRequire(import.meta.url).resolve('axe-core/axe.min.js');

/** One browser for a file of tests. Each page has a profile of its own, and fails its test on an error or an outside request. */
export function useBrowser() {
  const executablePath = inject('programs').chromium;
  beforeEach(({ skip }) => skip(!executablePath, 'Chromium is not installed.'));
  let browser: Promise<Browser> | undefined;
  afterAll(async () => (await browser)?.close());

  return async function openPage(url: string) {
    const args = ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1', '--no-proxy-server'];
    browser ??= chromium.launch({ executablePath, args });
    const permissions = ['clipboard-read', 'clipboard-write'];
    const profile = await (
      await browser
    ).newContext({ viewport: SIZES.desk, locale: 'en-GB', timezoneId: 'UTC', permissions });
    const page = await profile.newPage();
    page.setDefaultTimeout(PATIENTLY.timeout);
    const faults: string[] = [];
    const requests: string[] = [];
    page
      .on('pageerror', (error) => faults.push(String(error.stack)))
      .on('console', (message) => message.text().includes('Content Security Policy') && faults.push(message.text()))
      .on('request', (request) =>
        requests.push(`${request.method()} ${request.url().replace(new URL(url).origin, '')}`),
      );
    onTestFinished(async () => {
      await profile.close();
      expect([...faults, ...requests.filter((request) => !/^\w+ (\/|blob:)/.test(request))]).toEqual([]);
    });
    await page.goto(url);
    return { page, requests, button: (name: string | RegExp) => page.getByRole('button', { name, exact: true }) };
  };
}

export function expectText(place: Locator) {
  return expect.poll(async () => (await place.allInnerTexts()).join('\n'), PATIENTLY);
}

export function isFocused(control: Locator) {
  return control.evaluate((found) => found.matches(':focus'));
}

/** Reaches a control with the Tab key alone, and presses Enter. */
export async function pressByKeyboard(control: Locator) {
  await control.waitFor();
  for (let tabs = 0; !(await isFocused(control)); tabs++) {
    expect(tabs).toBeLessThan(300);
    await control.page().keyboard.press('Tab');
  }
  await expect.poll(() => control.isEnabled(), PATIENTLY).toBe(true);
  await control.page().keyboard.press('Enter');
}

/**
 * The page as it stands has no serious fault of accessibility and no sideways scrolling, at a desk in the light and on a
 * phone in the dark, and no text in it has become markup. With `SCREENSHOTS=FOLDER`, both are saved there under `name`.
 */
export async function expectSound(page: Page, name: string) {
  expect(await page.locator('main :is(img, script, a[href^="javascript"])').count()).toBe(0);
  await page.evaluate(await readFile(AXE, 'utf8'));
  for (const [size, colorScheme] of [['phone', 'dark'] as const, ['desk', 'light'] as const]) {
    await page.setViewportSize(SIZES[size]);
    await page.emulateMedia({ colorScheme });
    const found = await page.evaluate(`(async () => {
      for (let frames = 0; frames < 3; frames++) await new Promise(requestAnimationFrame);
      const { violations } = await axe.run({ resultTypes: ['violations'], preload: false });
      const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
      const faults = serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => id + ': ' + html));
      return { faults, overflow: document.documentElement.scrollWidth - innerWidth };
    })()`);
    const { SCREENSHOTS } = process.env;
    const fullPage = (await page.locator('dialog[open], :popover-open, .notice').count()) === 0;
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}-${size}.png`, fullPage });
    expect({ name, size, ...(found as object) }).toEqual({ name, size, faults: [], overflow: 0 });
  }
}
