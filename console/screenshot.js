// Remakes the README's screenshot from the demo. Build the program first.

import { join } from "node:path";
import { test } from "node:test";

import { follow, launch, settled, visit, WIDE } from "./tests/browser.js";
import { startDemo } from "./tests/gateway.js";

test("docs/console.png", async (t) => {
  const [demo, browser] = await Promise.all([startDemo(t), launch()]);
  const page = await visit(t, browser, demo.links.admin, { viewport: WIDE, timezoneId: "UTC" });
  t.after(() => browser.close());
  await follow(page, "prod:alice/payments");
  await settled(page);
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(import.meta.dirname, "../docs/console.png"), fullPage: true });
});
