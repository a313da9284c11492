import assert from "node:assert/strict";
import { after, test } from "node:test";

import { confirm, inspect, launch, press, row, sees, signedIn } from "./browser.js";
import { eventually, startServing } from "./gateway.js";
import { byHand } from "./juju.js";

const browser = await launch();
after(() => browser.close());

test("what needs attention can be mended", async (t) => {
  const gateway = await startServing(t, { settings: `[juju]\nsettle = "4s"\n[drift]\ninterval = "1s"` });
  const { admin, call, held } = gateway;
  const juju = await byHand(t, browser, gateway);
  const writer = gateway.mint("portal", "writer");
  const put = (model, user, terms, token) => call("PUT", `/v1/grants/${model}~${user}`, terms, token);
  const listed = async (model, state) => (await call("GET", `/v1/grants?target_id=${model}&state=${state}`)).items;
  const comesTo = (model, state) => eventually(async () => assert((await listed(model, state)).length > 0));
  async function attention(t, model, token, refusals) {
    const page = await signedIn(t, browser, `${gateway.url}/console/attention?target_id=${model}`, token, refusals);
    await page.getByRole("table").first().waitFor();
    return { page, dialog: page.getByRole("dialog") };
  }
  async function drifted(name, claim) {
    const model = await juju.addModel(name);
    await claim(model);
    await juju.revoke(model, "user0", "write");
    await comesTo(model, "drifted");
    return model;
  }

  await t.test("a writer repairs their own claim, with the terms that it had", async (t) => {
    const model = await drifted("repaired", (model) => put(model, "user0", { access: "write", ttl: "1d" }, writer));
    const [before] = await listed(model, "drifted");
    const { page } = await attention(t, model, writer);
    await press(page, "Repair");
    await confirm(page, "Repair");
    assert.equal(await held(model, "user0"), "write");
    assert.equal((await listed(model, "in_sync"))[0].claims[0].expires_at, before.claims[0].expires_at);
  });

  await t.test("a repair does not bring back a claim that was revoked", async (t) => {
    const model = await drifted("revoked", (model) => put(model, "user0", { access: "write" }, writer));
    const { page, dialog } = await attention(t, model, writer, [412]);
    await press(page, "Repair");
    // The revoke comes after every read of the console's, so only the tag can stop the change.
    await page.route(
      ({ pathname, search }) => pathname.endsWith("~user0") && !search.includes("dry_run"),
      async (route) => {
        if (route.request().method() === "PUT") await call("POST", `/v1/grants/${model}~user0/revoke`);
        await route.continue();
      },
    );
    await press(dialog, "Repair");
    await sees(dialog, "The claim has changed");
    assert.equal(await held(model, "user0"), null);
  });

  await t.test("a writer is told to apply a declared set again", async (t) => {
    const declare = (model) =>
      call("PUT", "/v1/sets/team", { bindings: [{ users: ["user0"], targets: [model], access: "write" }] }, writer);
    const { page } = await attention(t, await drifted("declared", declare), writer);
    await sees(page, "Apply the set team again");
    await inspect(page, "declared");
  });

  await t.test("a gone target's claim is released, unless its namesake's would go too", async (t) => {
    const model = await juju.addModel("again");
    await put(model, "user0", { access: "read" });
    await put(model, "user1", { access: "read" });
    await gateway.disturb({ do: "remove-model", model: "admin/again" });
    await comesTo(model, "target_gone");
    await juju.addModel("again");
    await put(model, "user0", { access: "write" });
    const { page, dialog } = await attention(t, model, admin);
    await press(row(page, "user0"), "Release");
    await sees(dialog, "would also end user0's claim there, of write");
    assert.deepEqual(await dialog.getByRole("button").allTextContents(), ["Close"]);
    await inspect(page, "namesake");
    await press(dialog, "Close");
    await press(row(page, "user1"), "Release");
    await confirm(page, "Release");
    const left = (await listed(model, "target_gone")).filter(({ claims }) => claims.length > 0);
    assert.deepEqual(
      left.map(({ user }) => user),
      ["user0"],
    );
    assert.equal(await held(model, "user0"), "write");
  });

  await t.test("an unverified grant is revoked", async (t) => {
    await put("controller~prod", "user2", { access: "superuser" });
    await juju.disableUser("user2");
    await comesTo("controller~prod", "unverified");
    const { page } = await attention(t, "controller~prod", admin);
    await sees(page, "Juju may be hiding these");
    await press(row(page, "user2"), "Revoke");
    await confirm(page, "Revoke");
    await juju.enableUser("user2");
    assert.equal(await held("controller~prod", "user2"), null);
  });

  await t.test("leaving a model with no admin takes a consent", async (t) => {
    const model = await juju.addModel("locked");
    await put(model, "user0", { access: "admin" });
    await juju.revoke(model, "admin", "admin");
    const page = await signedIn(t, browser, `${gateway.url}/console/access?target_id=${model}`, admin, [409]);
    await press(row(page, "user0"), "Release");
    await press(page.getByRole("dialog"), "Release");
    assert.equal(await held(model, "user0"), "admin");
    await page.getByLabel("Leave the model with no admin").check();
    await confirm(page, "Release");
    assert.equal(await held(model, "user0"), null);
  });

  await t.test("a stuck change is abandoned, which ends the wait for it, and then revoked", async (t) => {
    const model = await juju.addModel("stuck");
    await put(model, "user0", { access: "admin" });
    const waiting = await signedIn(t, browser, `${gateway.url}/console/access?target_id=${model}`, admin, [503]);
    const page = await signedIn(t, browser, `${gateway.url}/console/audit`, admin, [409]);
    await press(row(waiting, "user0"), "Release");
    await sees(waiting, "admin → no access");
    await juju.revoke(model, "admin", "admin");
    await gateway.disturb({ do: "set-upgrading", on: true });
    await press(waiting.getByRole("dialog"), "Release");
    await sees(waiting, "Waiting for Juju");

    const dialog = page.getByRole("dialog");
    await page.goto(`${gateway.url}/console/attention?target_id=${model}`);
    await press(page, "Abandon");
    await sees(dialog, "This change is not stuck");
    await press(dialog, "Close");
    await gateway.disturb({ do: "set-upgrading", on: false });
    await eventually(async () => assert.match((await listed(model, "pending"))[0].pending.last_error, /allow_lockout/));
    await eventually(() => call("POST", `/v1/grants/${model}~user0/abandon?dry_run=true&reason=ready`));
    await press(page, "Abandon");
    await dialog.getByLabel("Reason").fill("OPS-12");
    await confirm(page, "Abandon", "The change is abandoned");
    assert.equal((await call("GET", "/v1/audit?action=abandoned")).items[0].reason, "OPS-12");
    await sees(waiting, "Not done: an admin abandoned the change");
    assert.equal(await held(model, "user0"), "admin");

    await waiting.reload();
    await sees(waiting, "abandoned user0 on prod:admin/stuck");
    await sees(row(waiting, "user0"), "The claim has ended");
    await inspect(waiting, "ending");
    await sees(page, "The gateway has stopped trying");
    await inspect(page, "abandoned");
    await press(page, "Revoke");
    await confirm(page, "Revoke");
    assert.equal(await held(model, "user0"), null);
  });

  await t.test("a consent is not offered on the strength of an old release", async (t) => {
    const model = await juju.addModel("lowered");
    const declare = (access) =>
      call("PUT", "/v1/sets/lower", { bindings: [{ users: ["user0"], targets: [model], access }] });
    await put(model, "user0", { access: "read" });
    await call("DELETE", `/v1/grants/${model}~user0`);
    await declare("admin");
    await juju.revoke(model, "admin", "admin");
    await gateway.disturb({ do: "set-upgrading", on: true });
    await declare("read");
    await gateway.disturb({ do: "set-upgrading", on: false });
    await eventually(async () => assert.match((await listed(model, "pending"))[0].pending.last_error, /allow_lockout/));
    const { page } = await attention(t, model, admin);
    assert.deepEqual(await row(page, "user0").getByRole("button").allTextContents(), ["Abandon"]);
  });
});
