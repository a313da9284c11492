import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";

import { follow, inspect, launch, press, row, sees, settled, visit } from "./browser.js";
import { startDemo } from "./gateway.js";

const PAYMENTS = "model~prod~alice~payments";
const browser = await launch();
after(() => browser.close());

const buttons = (page) => page.getByRole("main").getByRole("button").allTextContents();

test("every screen is accessible, and says why", async (t) => {
  const demo = await startDemo(t);
  const page = await visit(t, browser, demo.links.admin);
  await sees(page, "In the JAAS group support");
  await inspect(page, "access");
  await page.getByRole("searchbox").fill("paym");
  await page.getByRole("list", { name: "Matching targets" }).getByText("prod:alice/payments").click();
  await sees(row(page, "Superuser of"), "admin");
  await sees(row(page, "dave"), "OPS-9: the quarterly review");
  await sees(row(page, "dave"), /3 d [78] h left/);
  await page.locator(".timeline").waitFor();
  const bars = page.locator(".lane-name:has-text('olivia') + .lane").getByRole("img");
  assert.deepEqual(await bars.allTextContents(), ["write", "admin", "write"]);
  await inspect(page, "target");
  await follow(row(page, "olivia"), "olivia");
  await inspect(page, "user");
  await follow(page, "payments");
  await sees(page, "Not as declared");
  await inspect(page, "set");
  await follow(page, "payments-team");
  await sees(page, "peggy");
  await inspect(page, "group");
  for (const screen of ["Attention", "Audit", "Requests"]) {
    await follow(page.getByRole("banner"), screen);
    await page.getByRole("table").first().waitFor();
    await inspect(page, screen.toLowerCase());
  }
  await row(page, "INC-3").locator("a:has(time)").click();
  await sees(page, "Go ahead");
  await inspect(page, "request");
});

test("each role is shown only what it may do", async (t) => {
  const demo = await startDemo(t);
  const page = await visit(t, browser, demo.links.reader);
  await follow(page, "prod:alice/payments");
  await settled(page);
  assert.deepEqual(await buttons(page), ["Download CSV", "Apply"]);
  await follow(page, "Attention");
  await sees(page, "peggy");
  assert.deepEqual(await buttons(page), []);

  const writer = demo.mint("portal", "writer", "--level", "read", "--max-ttl", "8h");
  await demo.call("PUT", `/v1/grants/${PAYMENTS}~bob`, { access: "read", ttl: "1h" }, writer);
  await page.goto(`${demo.url}/console/access?target_id=${PAYMENTS}#token=${writer}`);
  await settled(page);
  assert.deepEqual(await buttons(page), ["Download CSV", "Grant access", "Apply", "Release"]);
  await press(page, "Grant access");
  assert.deepEqual(await page.getByLabel("Level").locator("option").allTextContents(), ["read"]);

  await page.goto(demo.links.requester);
  await sees(page, "INC-3");
  const links = await page.locator("header a, main a").evaluateAll((all) => all.map((link) => link.pathname));
  assert.deepEqual(links, ["/console/requests", "/console/request"]);
  await page.goto(`${demo.url}/console/audit`);
  await sees(page, "Not open to you");
});

test("the address holds the search, the filters, the page and the moment", async (t) => {
  const demo = await startDemo(t);
  const users = Array.from({ length: 60 }, (_, n) => `guest${n + 10}@example.com`);
  const before = new Date().toISOString();
  await demo.call("POST", "/v1/changes", { grant: [{ targets: [PAYMENTS], users, access: "write" }] });
  const page = await visit(t, browser, demo.links.reader);
  await page.getByRole("searchbox").fill("alice/paym");
  await page.waitForURL(/q=alice/);
  await page.reload();
  await page.getByRole("list", { name: "Matching targets" }).getByRole("link").click();
  await page.getByLabel("At least").selectOption("write");
  await press(page, "Apply");
  await page.waitForURL(/access=write/);
  await follow(page, "Next page");
  await sees(page.getByRole("table"), "guest69@example.com");
  await page.reload();
  await sees(page.getByRole("table"), "guest69@example.com");
  await page.goBack();
  await sees(page.getByRole("table"), "guest10@example.com");
  assert.equal(await page.getByLabel("At least").inputValue(), "write");
  assert.equal(await page.getByRole("row").count(), 51);
  await page.goForward();
  await sees(page, "First page");

  await page.goto(`${demo.url}/console/access?target_id=${PAYMENTS}&at=${before}`);
  await sees(page.getByRole("table"), "olivia");
  assert.equal(await page.getByRole("table").getByText("guest").count(), 0);
  await page.getByLabel("As it was at").fill("2020-01-01T09:00");
  await press(page, "Apply");
  await sees(page, "No access is known for that moment");
  assert.equal(new URL(page.url()).searchParams.get("at"), "2020-01-01T00:00:00.000Z");
});

test("the audit trail filters, exports, keeps markup as text, and has exact times", async (t) => {
  const demo = await startDemo(t);
  const reason = `<img src="/x" onerror="alert(1)"><b>bold</b>`;
  await demo.call("PUT", `/v1/grants/${PAYMENTS}~bob`, { access: "read", reason });
  const page = await visit(t, browser, demo.links.reader);
  await sees(page, reason);
  await follow(page, "Audit");
  await page.getByLabel("Action").selectOption("claimed");
  await press(page, "Apply");
  await sees(page.getByRole("row").nth(1), reason);
  assert.equal(await page.locator("main img, main b").count(), 0);

  const [{ time }] = (await demo.call("GET", "/v1/audit?action=claimed&order=desc")).items;
  await sees(
    row(page, reason),
    new Date(time).toLocaleTimeString("en-GB", { timeZone: "Asia/Tokyo", hour: "numeric", minute: "2-digit" }),
  );
  await page.getByLabel("Exact times").check();
  await sees(row(page, reason), time);

  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download CSV")]);
  const [, ...records] = (await readFile(await download.path(), "utf8")).trim().split("\n");
  assert.equal(records.length, (await page.getByRole("row").count()) - 1);
});

test("every screen says when it loads and when it fails, and tries again", async (t) => {
  const demo = await startDemo(t);
  const page = await visit(t, browser, demo.links.admin, { refusals: [404, 422, 503] });
  await settled(page);
  for (const screen of ["Requests", "Attention", "Audit", "Access"]) {
    let answer;
    const held = new Promise((resolve) => (answer = resolve));
    await page.route("**/v1/**", (route) =>
      held.then(() => route.fulfill({ status: 503, json: { detail: "The ledger is away." } })),
    );
    await follow(page.getByRole("banner"), screen);
    await sees(page, /^Loading/);
    answer();
    await sees(page.getByRole("alert"), "The ledger is away.");
    await page.unrouteAll({ behavior: "wait" });
    await press(page, "Try again");
    await page.getByRole("table").first().waitFor();
  }
  for (const [view, text] of [
    ["access?user=nobody", "No access found"],
    ["access?q=nobody", "No target matches"],
    ["requests?user=nobody", "No request matches"],
    ["attention?user=nobody", "Nothing needs attention"],
    ["audit?user=nobody", "No record matches"],
    ["nowhere", "No such page"],
    ["group?name=nobody", "Try again"],
  ]) {
    await page.goto(`${demo.url}/console/${view}`);
    await sees(page, text);
  }
  await inspect(page, "error");
});
