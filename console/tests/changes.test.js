import assert from "node:assert/strict";
import { after, test } from "node:test";

import { confirm, follow, inspect, launch, pasteToken, press, row, sees, settled, visit } from "./browser.js";
import { eventually, startDemo, startServing } from "./gateway.js";

const WEB = "model~prod~alice~web";
const browser = await launch();
after(() => browser.close());

test("a grant shows its plan, is sent once, and is released to what was there before", async (t) => {
  const demo = await startDemo(t);
  const page = await visit(t, browser, demo.links.admin, { refusals: [422] });
  const writes = [];
  page.on(
    "request",
    (request) => request.method() !== "GET" && !request.url().includes("dry_run") && writes.push(request.url()),
  );
  await follow(page, "prod:alice/web");
  await press(page, "Grant access");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("User").fill("carl");
  await dialog.getByLabel("Level").selectOption("write");
  await dialog.getByLabel("Duration").fill("8h");
  await dialog.getByLabel("Reason").fill("OPS-20");
  await press(dialog, "Show the plan");
  await sees(dialog.getByRole("alert"), "carl");
  await inspect(page, "grant");
  await dialog.getByLabel("User").fill("carol");
  await dialog.getByRole("button", { name: "Show the plan" }).dblclick({ delay: 150 });
  await sees(dialog.getByRole("listitem"), "read → write");
  await inspect(page, "plan");
  assert.equal(await demo.held(WEB, "carol"), "read");

  await dialog.getByRole("button", { name: "Grant", exact: true }).dblclick();
  await sees(dialog, "Done.");
  assert.equal(writes.length, 1);
  assert.equal(await demo.held(WEB, "carol"), "write");
  await press(dialog, "Close");

  await sees(row(page, "carol"), "OPS-20");
  await press(row(page, "carol"), "Release");
  await press(dialog, "Release");
  await sees(dialog, "Done.");
  await dialog.locator(".notice.warn").waitFor();
  await inspect(page, "result");
  await press(dialog, "Close");
  assert.equal(await demo.held(WEB, "carol"), "read");

  await press(row(page, "carol"), "Revoke");
  await confirm(page, "Revoke");
  assert.equal(await demo.held(WEB, "carol"), null);
});

test("a target can be named by its short name", async (t) => {
  const demo = await startDemo(t);
  const page = await visit(t, browser, demo.links.admin);
  await press(page, "Grant access");
  const dialog = page.getByRole("dialog");
  await dialog.getByLabel("User").fill("dave");
  await dialog.getByLabel("Target").fill("payments");
  await dialog.getByLabel("Level").selectOption("admin");
  await press(dialog, "Show the plan");
  await sees(dialog, "Give dave admin on prod:alice/payments");
  await confirm(page, "Grant");
  assert.equal(await demo.held("model~prod~alice~payments", "dave"), "admin");
});

test("drift is repaired by keyboard alone", async (t) => {
  const demo = await startDemo(t);
  const page = await visit(t, browser, demo.links.admin);
  async function choose(name) {
    for (let tabs = 0; (await page.evaluate(() => document.activeElement.textContent)) !== name; tabs++) {
      assert(tabs < 30, `Tab never reached ${name}`);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  }
  await settled(page);
  await choose("Attention");
  await settled(page);
  await choose("Repair");
  await sees(page, "read → write");
  assert.equal(await demo.held("model~prod~alice~payments", "peggy"), "read");
  await choose("Repair");
  await sees(page, "Done.");
  await page.keyboard.press("Escape");
  await sees(page, "Nothing needs attention");
  assert.equal(await demo.held("model~prod~alice~payments", "peggy"), "write");
});

test("a request is made, approved and ended, and another is denied", async (t) => {
  const demo = await startDemo(t);
  const grace = await visit(t, browser, demo.links.requester);
  await press(grace, "Ask for access");
  await grace.getByLabel("Target").fill("prod:frank/etl");
  await grace.getByLabel("Duration").fill("1h");
  await grace.getByLabel("Reason").fill("INC-7");
  await inspect(grace, "ask");
  await press(grace, "Show the plan");
  await confirm(grace, "Ask", "waiting for approval");
  assert.equal(await demo.held("model~prod~frank~etl", "grace"), "write");

  const frank = await visit(t, browser, demo.links.approver);
  await inspect(frank, "approver");
  await press(row(frank, "INC-7"), "Approve");
  await sees(frank, "write → admin");
  await confirm(frank, "Approve", "is granted");
  assert.equal(await demo.held("model~prod~frank~etl", "grace"), "admin");
  await press(row(frank, "OPS-11"), "Deny");
  await frank.getByLabel("Reason").fill("Not this week");
  await confirm(frank, "Deny", "is denied");
  await sees(frank, "Nothing waits for you");
  assert.equal(await demo.held("model~prod~frank~warehouse", "heidi"), "write");

  await sees(row(grace, "INC-7"), /(59 min|1 h) left/);
  await press(row(grace, "INC-7"), "End now");
  await confirm(grace, "End now", "is withdrawn");
  assert.equal(await demo.held("model~prod~frank~etl", "grace"), "write");
});

async function withClaim(t, target, access, refusals) {
  const gateway = await startServing(t);
  await gateway.call("PUT", `/v1/grants/${target}~user0`, { access });
  const page = await visit(t, browser, `${gateway.url}/console/access?user=user0&target_id=${target}`, { refusals });
  await pasteToken(page, gateway.admin);
  await row(page, "Release").waitFor();
  return { gateway, page, dialog: page.getByRole("dialog") };
}

const OFFER = "offer~prod~admin~model0~offer0";
const RELATE = { do: "relate", offer: "admin/model0.offer0", user: "user0", status: "joined" };

test("lasting harm waits for a consent", async (t) => {
  const { gateway, page, dialog } = await withClaim(t, OFFER, "consume", [409]);
  await gateway.disturb(RELATE);
  await press(page, "Release");
  await sees(dialog, "granting again does not resume them");
  await inspect(page, "consent");
  await press(dialog, "Release");
  assert.equal(await gateway.held(OFFER, "user0"), "consume");
  await dialog.getByLabel("Suspend those relations").check();
  await confirm(page, "Release");
  assert.equal(await gateway.held(OFFER, "user0"), null);
});

test("a change that is only accepted is followed until it settles", async (t) => {
  const model = "model~prod~admin~model0";
  const { gateway, page, dialog } = await withClaim(t, model, "write", [503]);
  await gateway.disturb({ do: "set-upgrading", on: true });
  await press(page, "Release");
  await press(dialog, "Release");
  await sees(dialog, "Waiting for Juju");

  const other = await visit(t, browser, `${gateway.url}/console/attention`);
  await pasteToken(other, gateway.admin);
  await sees(other, "Wait for the upgrade to finish");
  await sees(other, "Heading for");
  await inspect(other, "outage");

  await gateway.disturb({ do: "set-upgrading", on: false });
  await dialog.getByText("user0 now has no access").waitFor({ timeout: 60_000 });
  assert.equal(await gateway.held(model, "user0"), null);
});

test("a consent can be given after the release", async (t) => {
  const { gateway, page, dialog } = await withClaim(t, OFFER, "consume", [409]);
  await gateway.disturb({ do: "set-upgrading", on: true });
  await gateway.call("DELETE", `/v1/grants/${OFFER}~user0`);
  await gateway.disturb(RELATE);
  await gateway.disturb({ do: "set-upgrading", on: false });
  await eventually(async () =>
    assert.match((await gateway.call("GET", `/v1/grants/${OFFER}~user0`)).pending.last_error, /allow_suspend/),
  );
  await follow(page, "Attention");
  await press(page, "Give consent");
  await dialog.getByLabel("Suspend those relations").check();
  await confirm(page, "Release");
  assert.equal(await gateway.held(OFFER, "user0"), null);
});
