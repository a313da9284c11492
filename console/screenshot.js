// Remakes the README's screenshot from the demo. Build the program first.

import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";

import { follow, launch, settled, visit, WIDE } from "./tests/browser.js";
import { startDemo } from "./tests/gateway.js";

const TARGET = "model~prod~alice~payments";

test("docs/console.png", async (t) => {
  const [demo, browser] = await Promise.all([startDemo(t), launch()]);
  // The demo's own history is over in a moment, which is too short to draw.
  for (const [method, user, terms] of [
    ["PUT", "olivia", { access: "admin", ttl: "1h", reason: "INC-8" }],
    ["PUT", "bob", { access: "read", reason: "OPS-14" }],
    ["DELETE", "olivia"],
    ["PUT", "bob", { access: "write", ttl: "8h", reason: "OPS-15: the year-end release" }],
  ]) {
    await pause(2000);
    await demo.call(method, `/v1/grants/${TARGET}~${user}`, terms);
  }
  await pause(2000);
  const page = await visit(t, browser, demo.links.admin, { viewport: WIDE, timezoneId: "UTC" });
  t.after(() => browser.close());
  await follow(page, "prod:alice/payments");
  await settled(page);
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(import.meta.dirname, "../docs/console.png"), fullPage: true });
});
