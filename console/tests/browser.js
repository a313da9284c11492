// Drives Chromium. A test fails on any console error, breach of the content security policy or request off loopback.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import axe from "axe-core";
import { chromium } from "playwright-core";

import { over } from "./gateway.js";

export const WIDE = { width: 1280, height: 800 };
const NARROW = { width: 360, height: 740 };

export function launch() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert(executablePath, "chromium is not on the PATH");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Chromium logs each refused call as an error, so a test names in `refusals` the statuses that it provokes. */
export async function visit(t, browser, url, { refusals = [], ...options } = {}) {
  const context = await browser.newContext({ viewport: WIDE, locale: "en-GB", timezoneId: "Asia/Tokyo", ...options });
  context.setDefaultTimeout(20_000);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (message) => {
    const status = message.text().match(/^Failed to load resource: .* status of (\d+)/)?.[1];
    if (message.type() === "error" && !over.has(t) && !refusals.includes(Number(status)))
      faults.push(`${message.text()} ${message.location().url}`);
  });
  await context.addInitScript(() =>
    addEventListener("securitypolicyviolation", (event) => console.error(`Breach of ${event.violatedDirective}`)),
  );
  await context.route(
    ({ hostname }) => hostname !== "127.0.0.1",
    (route) => {
      faults.push(`A request left loopback: ${route.request().url()}`);
      return route.abort();
    },
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).first().click();
export const sees = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();
export const row = (page, text) => page.getByRole("row").filter({ hasText: text }).first();

export async function settled(page) {
  await page.locator("h1").waitFor();
  await page.waitForFunction(() => !document.querySelector("main .loading"));
}

export async function pasteToken(scope, token) {
  await scope.getByLabel("Token").fill(token);
  await press(scope, "Use this token");
}

export async function signedIn(t, browser, url, token, refusals) {
  const page = await visit(t, browser, url, { refusals });
  await pasteToken(page, token);
  await page.getByRole("banner").waitFor();
  return page;
}

/** Confirms the plan in the open dialog, and closes its result. */
export async function confirm(page, verb, result = "Done.") {
  const dialog = page.getByRole("dialog");
  await press(dialog, verb);
  await sees(dialog, result);
  await press(dialog, "Close");
}

/** Keeps back the calls that match, until the function that it returns is called. */
export async function hold(page, matches) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await page.route(matches, (route) => released.then(() => route.continue()));
  return release;
}

/** Runs axe-core, wide and narrow, in light and dark. With SCREENSHOTS naming a folder, it saves each look there. */
export async function inspect(page, name) {
  await settled(page);
  await page.evaluate(axe.source);
  for (const [width, viewport] of Object.entries({ narrow: NARROW, wide: WIDE })) {
    await page.setViewportSize(viewport);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const look = `${name}-${width}-${colorScheme}`;
      if (process.env.SCREENSHOTS)
        await page.screenshot({ path: join(process.env.SCREENSHOTS, `${look}.png`), fullPage: true, caret: "initial" });
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
      assert.deepEqual(
        violations.map(({ id, nodes }) => `${look}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
        [],
      );
    }
    assert(
      await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth),
      `${name} scrolls sideways when ${width}`,
    );
  }
}
