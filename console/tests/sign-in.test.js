import assert from "node:assert/strict";
import { after, test } from "node:test";

import { inspect, launch, pasteToken, press, sees, settled, visit } from "./browser.js";
import { eventually, freeAddress, startDemo, startServing } from "./gateway.js";
import { startProvider } from "./provider.js";

const MODEL = "model~prod~admin~model0";
const browser = await launch();
after(() => browser.close());

async function withProvider(t, audience) {
  const address = await freeAddress();
  const issuer = await startProvider(t, `http://${address}`, audience);
  const settings = `
    [[auth.issuers]]
    name = "corp"
    url = "${issuer}"
    audience = "${audience}"
    client_id = "console"
    [[auth.rules]]
    issuer = "corp"
    claims = { sub = "sam" }
    role = "writer"`;
  const gateway = await startServing(t, { address, settings });
  await eventually(async () => assert((await gateway.call("GET", "/console/config.json")).issuers[0].token_endpoint));
  return gateway;
}

async function signInAs(page, login) {
  await press(page, "Sign in with corp");
  await page.getByLabel("Login").fill(login);
  await press(page, "Continue");
}

async function expire(gateway, actor) {
  const { issued_until } = await gateway.call("POST", `/v1/actors/${actor}/revoke-tokens`);
  await eventually(() => assert(Date.now() > Date.parse(issued_until) + 1000));
}

for (const audience of ["console", "juju-access-gateway"]) {
  test(`single sign-on for the audience ${audience} keeps the place, and what was typed when it expires`, async (t) => {
    const gateway = await withProvider(t, audience);
    const place = `${gateway.url}/console/access?target_id=${MODEL}`;
    const page = await visit(t, browser, place, { refusals: [401] });
    await signInAs(page, "sam");
    await press(page, "Grant access");
    assert.equal(page.url(), place);
    await settled(page);
    await page.getByRole("dialog").getByLabel("User").fill("user1");
    await page.waitForSelector("datalist option", { state: "attached" });

    await expire(gateway, "corp:sam");
    await press(page, "Show the plan");
    await sees(page, "Your sign-in has expired");
    const [popup] = await Promise.all([page.context().waitForEvent("page"), press(page, "Sign in with corp")]);
    await sees(page, "Give user1 read on prod:admin/model0");
    await eventually(() => assert(popup.isClosed()));
    await press(page, "Grant");
    await sees(page, "Done.");
    assert.equal(await gateway.held(MODEL, "user1"), "read");
  });
}

test("a sign-in that is refused, or that answers another, says so", async (t) => {
  const gateway = await withProvider(t, "console");
  const page = await visit(t, browser, `${gateway.url}/console`, { refusals: [403] });
  await signInAs(page, "");
  await sees(page, "corp did not sign you in");
  await inspect(page, "sign-in");
  await press(page, "Sign in with corp");
  await page.getByLabel("Login").waitFor();
  await page.goto(`${gateway.url}/console/callback?code=stray&state=stray`);
  await sees(page, "not for the sign-in that began here");
  await signInAs(page, "stranger");
  await page.getByRole("alert").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a link's token is erased, and only the demo takes it", async (t) => {
  const [demo, gateway] = await Promise.all([startDemo(t), startServing(t)]);
  const page = await visit(t, browser, demo.links.admin);
  await sees(page, "local:demo");
  assert.equal(page.url(), `${demo.url}/console/access?kind=model`);
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  await press(page, "Sign out");
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);

  await page.goto(`${gateway.url}/console#token=${gateway.admin}`);
  await page.getByLabel("Token").waitFor();
  assert.equal(page.url(), `${gateway.url}/console`);
});

test("a change is not sent in the name of someone else who signs in", async (t) => {
  const gateway = await startServing(t);
  await gateway.call("PUT", `/v1/grants/${MODEL}~user0`, { access: "read" });
  const page = await visit(t, browser, `${gateway.url}/console/access?target_id=${MODEL}`, { refusals: [401] });
  await pasteToken(page, "mistyped");
  await page.getByRole("alert").waitFor();
  await pasteToken(page, gateway.mint("first", "admin"));
  await press(page, "Release");
  await sees(page, "read → no access");
  await expire(gateway, "local:first");
  await press(page.getByRole("dialog"), "Release");
  await sees(page, "Your sign-in has expired");
  await inspect(page, "expired");
  await pasteToken(page, gateway.mint("second", "admin"));
  await sees(page, "local:second");
  assert.equal(await gateway.held(MODEL, "user0"), "read");
});
