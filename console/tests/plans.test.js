import assert from "node:assert/strict";
import { after, test } from "node:test";

import { confirm, follow, hold, inspect, launch, press, row, sees, signedIn } from "./browser.js";
import { startServing } from "./gateway.js";
import { byHand } from "./juju.js";

const MODEL = "model~prod~admin~model0";
const ENTITLEMENT = `
  [[entitlements]]
  name = "on-call"
  targets = ["model~prod~admin~*"]
  levels = ["write", "admin"]
  max_ttl = "4h"
  requesters = { groups = ["on-call"] }
  approvers = { users = ["user2"] }`;
const browser = await launch();
after(() => browser.close());

const isPlan = ({ searchParams }) => searchParams.has("dry_run");
const isGrant = (url) => url.pathname === "/v1/changes" && !isPlan(url);
const buttons = (dialog) => dialog.getByRole("button").allTextContents();

test("a plan and its outcome tell the truth", async (t) => {
  const gateway = await startServing(t, { settings: ENTITLEMENT });
  const { admin, call, held } = gateway;
  async function access(t, user) {
    const page = await signedIn(t, browser, `${gateway.url}/console/access?target_id=${MODEL}&user=${user}`, admin);
    return { page, dialog: page.getByRole("dialog") };
  }
  async function planWrite(page) {
    await press(page, "Grant access");
    await page.getByLabel("Level").selectOption("write");
    await page.getByLabel("Duration").fill("1h");
    await press(page, "Show the plan");
  }

  await t.test("what is sent is what was planned, and its outcome outlasts Escape", async (t) => {
    const { page, dialog } = await access(t, "ann@example.com");
    const [plan, send] = [await hold(page, isPlan), await hold(page, isGrant)];
    await planWrite(page);
    assert(await dialog.getByLabel("Level").isHidden());
    await dialog.getByLabel("Level").selectOption("admin", { force: true });
    plan();
    await press(dialog, "Grant");
    await page.keyboard.press("Escape");
    await dialog.waitFor({ state: "detached" });
    send();
    await sees(dialog, "Done.");
    assert.equal(await held(MODEL, "ann@example.com"), "write");
  });

  await t.test("a grant names the claim that it replaces", async (t) => {
    await call("PUT", `/v1/grants/${MODEL}~bea@example.com`, { access: "write", ttl: "30d" });
    const { page, dialog } = await access(t, "bea@example.com");
    await planWrite(page);
    await sees(dialog, "Replaces your claim of write until");
    await inspect(page, "replaces");
  });

  await t.test("a grant to an offboarded user cannot be sent", async (t) => {
    await call("POST", "/v1/users/cy@example.com/offboard");
    const { page, dialog } = await access(t, "cy@example.com");
    await planWrite(page);
    await sees(dialog, "Nothing would be granted");
    assert.deepEqual(await buttons(dialog), ["Back", "Close"]);
  });

  await t.test("a grant that is accepted, and whose claim is then taken back, is not done", async (t) => {
    const { page, dialog } = await access(t, "di@example.com");
    // The simulator cannot be told to refuse late. To the console, that is a 202 and then no claim.
    await page.route(isGrant, async (route) => {
      const json = await (await route.fetch({ url: `${route.request().url()}?dry_run=true` })).json();
      json.grants[0].state = "pending";
      await route.fulfill({ status: 202, json: { ...json, changes: [] } });
    });
    await planWrite(page);
    await press(dialog, "Grant");
    await sees(dialog.locator(".notice.bad"), "It did not take effect. di@example.com now has no access");
    await inspect(page, "refused");
  });

  await t.test("a release spares a claim that was replaced since the screen was read", async (t) => {
    await call("PUT", `/v1/grants/${MODEL}~ed@example.com`, { access: "read" });
    const { page, dialog } = await access(t, "ed@example.com");
    await row(page, "Release").waitFor();
    await call("PUT", `/v1/grants/${MODEL}~ed@example.com`, { access: "write" });
    await press(page, "Release");
    await sees(dialog, "The claim has changed");
    assert.deepEqual(await buttons(dialog), ["Close"]);
    assert.equal(await held(MODEL, "ed@example.com"), "write");
  });

  await t.test("a new member asks for a target that is not listed, and cannot ask twice", async (t) => {
    const token = gateway.mint("sam", "requester", "--as", "user0", "--level", "write");
    const page = await signedIn(t, browser, `${gateway.url}/console/requests`, token);
    const dialog = page.getByRole("dialog");
    await sees(page, "No entitlement offers you anything");
    await call("PUT", "/v1/groups/on-call", { members: ["user0"] });
    await follow(page, "Requests");
    await press(page, "Ask for access");
    assert.deepEqual(await dialog.getByLabel("Level").locator("option").allTextContents(), ["write"]);
    const model = await (await byHand(t, browser, gateway)).addModel("new");
    async function planAsking(ttl) {
      await dialog.getByLabel("Target").fill("prod:admin/new");
      await dialog.getByLabel("Duration").fill(ttl);
      await dialog.getByLabel("Reason").fill("INC-1");
      await press(dialog, "Show the plan");
    }
    await planAsking("1h");
    await confirm(page, "Ask", "waiting for approval");
    const [{ id }] = (await call("GET", "/v1/requests")).items;
    await call("POST", `/v1/requests/${id}/approve`, {}, gateway.mint("lead", "requester", "--as", "user2"));
    assert.equal(await held(model, "user0"), "write");

    await press(page, "Ask for access");
    await planAsking("4h");
    await sees(
      dialog,
      /already asked for write on prod:admin\/new, for 1h. That request is granted, with (59 min|1 h) left/,
    );
    assert.deepEqual(await buttons(dialog), ["Back", "Close"]);
    await inspect(page, "asked");
  });
});
