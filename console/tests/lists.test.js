import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";

import {
  confirm,
  follow,
  hold,
  inspect,
  launch,
  pasteToken,
  press,
  row,
  sees,
  settled,
  signedIn,
  visit,
} from "./browser.js";
import { startDemo } from "./gateway.js";

const WEB = "model~prod~alice~web";
const browser = await launch();
after(() => browser.close());

const focused = (page) => page.evaluate(() => document.activeElement.id || document.activeElement.textContent);

test("lists stay whole, and keep the reader's place", async (t) => {
  const demo = await startDemo(t);
  const { admin, call } = demo;
  const open = (t, view, token = admin) => signedIn(t, browser, `${demo.url}/console/${view}`, token);
  const guests = Array.from({ length: 1100 }, (_, n) => `guest${n + 1000}@example.com`);
  await call("POST", "/v1/changes", { grant: [{ targets: [WEB], users: guests, access: "read" }] });

  await t.test("a row past the thousandth can be released", async (t) => {
    const { next_cursor } = await call("GET", `/v1/access?target_id=${WEB}&limit=1000`);
    const page = await open(t, `access?${new URLSearchParams({ target_id: WEB, cursor: next_cursor })}`);
    await press(row(page, guests[1020]), "Release");
    await confirm(page, "Release");
    assert.equal(await demo.held(WEB, guests[1020]), null);
  });

  await t.test("the CSV has every page of what the filters keep", async (t) => {
    const page = await open(t, `access?target_id=${WEB}`);
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download CSV")]);
    const [, ...records] = (await readFile(await download.path(), "utf8")).trim().split("\n");
    assert(records.every((record) => record.includes(WEB)));
    assert(records.some((record) => record.includes(guests.at(-1))));
  });

  await t.test("the timeline's next page starts at the timeline", async (t) => {
    const page = await open(t, `access?target_id=${WEB}`);
    await follow(page.locator("#periods"), "Next page");
    await page.waitForFunction(() => document.activeElement.id === "periods");
    assert(Math.abs((await page.locator("#periods").boundingBox()).y) < 50);
  });

  await t.test("a long binding can be read to its end", async (t) => {
    await call("PUT", "/v1/sets/crowd", { bindings: [{ users: guests.slice(0, 60), targets: [WEB], access: "read" }] });
    const page = await open(t, "set?name=crowd");
    await page.getByText("10 more").click();
    await sees(page, guests[59]);
  });

  await t.test("users are found while targets are slow", async (t) => {
    const page = await open(t, "access?kind=cloud");
    const answer = await hold(page, ({ pathname }) => pathname === "/v1/targets");
    await page.getByRole("searchbox").fill("alice");
    await sees(page.getByRole("list", { name: "Matching users" }), "alice");
    answer();
    await inspect(page, "search");
  });

  await t.test("a filter changes nothing until it is applied, and then only itself", async (t) => {
    // In London, this is the second time that night that the clock shows 01:30.
    const since = "2020-10-25T01:30:00.123Z";
    const place = `${demo.url}/console/audit?${new URLSearchParams({ since })}`;
    const page = await visit(t, browser, place, { timezoneId: "Europe/London" });
    await pasteToken(page, admin);
    await page.getByLabel("Action").pressSequentially("cl");
    assert.equal(page.url(), place);
    await press(page, "Apply");
    assert.deepEqual(Object.fromEntries(new URL(page.url()).searchParams), { since, action: "claimed" });
  });

  await t.test("a poll waits for a slow read, and leaves the focus where it was", async (t) => {
    const page = await visit(t, browser, "about:blank");
    await page.clock.install();
    await page.goto(demo.links.approver);
    await row(page, "OPS-11").getByRole("button", { name: "Deny" }).focus();
    await settled(page);
    const asking = { target: "model~prod~frank~etl", access: "admin", ttl: "1h", reason: "INC-8" };
    await call("POST", "/v1/requests", asking, demo.mint("grace", "requester", "--as", "grace"));
    let reads = 0;
    page.on("request", (request) => request.url().includes("to_approve") && reads++);
    const answer = await hold(page, ({ pathname }) => pathname === "/v1/requests");
    await page.clock.runFor(16_000);
    answer();
    await sees(page.locator("#inbox"), "INC-8");
    assert.equal(reads, 1);
    assert.equal(await focused(page), "Deny");
    assert.equal(await row(page, "OPS-11").locator(":focus").count(), 1);
  });

  await t.test("a narrowed token is offered no link that it would be refused", async (t) => {
    const payments = "model~prod~alice~payments";
    const token = demo.mint("team", "writer", "--target", payments, "--target", "offer~prod~alice~*~*", "--user", "*");
    const page = await open(t, "access", token);
    await sees(page, "Superuser of prod");
    const links = await page.locator("header a, main a").evaluateAll((all) => all.map((link) => link.href));
    // One link of each sort, but every target. A 403 fails the test.
    const sorts = new Map(links.map((link) => [link.replace(/\?user=(?!everyone).*/, ""), link]));
    for (const link of sorts.values()) {
      await page.goto(link);
      await settled(page);
    }
    await page.goto(`${demo.url}/console/access?target_id=${payments}`);
    await press(page, "Grant access");
    assert.deepEqual(await page.getByLabel("Kind").locator("option").allTextContents(), ["model", "offer"]);
  });
});
