// Runs the real binary: as the demo, or serving a simulator that a test can disturb.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

const BUILT = resolve(import.meta.dirname, "../..", process.env.CARGO_TARGET_DIR ?? "target", "debug");
const BINARY = join(BUILT, "juju-access-gateway");

/** Polls until `check` stops throwing. */
export async function eventually(check) {
  for (const deadline = Date.now() + 30_000; ; await pause(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** The tests that are over. Hooks run in the order of their making, so a gateway stops before its pages close. */
export const over = new WeakSet();

function start(t, program, args) {
  const child = spawn(program, args);
  const closed = once(child, "close");
  t.after(() => over.add(t) && child.kill() && closed);
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function line() {
    const { value, done } = await lines.next();
    assert(!done, `${program} ended: ${log}`);
    return value;
  }
  return { child, line };
}

function client(url, admin, mint) {
  async function call(method, path, body, token = admin) {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
    const answer = await response.json();
    assert(response.ok, JSON.stringify(answer));
    return answer;
  }
  /** What the controller holds. Reading a target asks the controller, and not the ledger. */
  async function held(target, user) {
    const { grants } = await call("GET", `/v1/targets/${target}`);
    return grants.find((grant) => grant.user === user)?.live_access ?? null;
  }
  return { url, admin, call, held, mint };
}

function configure(t, settings) {
  const folder = mkdtempSync(join(tmpdir(), "console-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const config = join(folder, "gateway.toml");
  writeFileSync(config, settings);
  const mint = (subject, role, ...flags) =>
    String(execFileSync(BINARY, ["token", "--config", config, "--subject", subject, "--role", role, ...flags])).trim();
  return { config, mint };
}

export async function startDemo(t) {
  const { line } = start(t, BINARY, ["demo", "--listen", "127.0.0.1:0"]);
  const [printed, links] = [{}, []];
  while (links.length < 4) {
    const text = await line();
    const [, name, value] = text.match(/^export (\w+)=(\S+)$/) ?? [];
    if (name) printed[name] = value;
    if (text.includes("/console#token=")) links.push(text);
  }
  const [admin, reader, requester, approver] = links;
  const { mint } = configure(t, `auth.local.secret = "${printed.DEMO_SECRET}"`);
  return { ...client(printed.GATEWAY, printed.TOKEN, mint), links: { admin, reader, requester, approver } };
}

/** An issuer must know the gateway's address before the gateway starts, so port 0 will not do. */
export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

/** The controller `prod` has user0 to user2, admin/model0 and its offer0. */
export async function startServing(t, { address, settings = "" } = {}) {
  const simulator = start(
    t,
    join(BUILT, "examples/simulator"),
    "--version 3.6.20 --users 3 --models 1 --offers 1".split(" "),
  );
  const juju = JSON.parse(await simulator.line());
  address ??= await freeAddress();
  const { config, mint } = configure(
    t,
    `listen = "${address}"
    database = "sqlite://gateway.db"
    auth.local.secret = "${randomBytes(32).toString("hex")}"
    [controllers.prod]
    addresses = ["${juju.address}"]
    ca_cert = ${JSON.stringify(juju.ca_cert)}
    username = "${juju.username}"
    password = "${juju.password}"
    ${settings}`,
  );
  start(t, BINARY, ["serve", "--config", config]);
  const gateway = client(`http://${address}`, mint("root", "admin"), mint);
  await eventually(() => gateway.call("GET", "/v1/targets/model~prod~admin~model0"));
  async function disturb(command) {
    simulator.child.stdin.write(`${JSON.stringify(command)}\n`);
    assert.equal(await simulator.line(), "ok");
  }
  return { ...gateway, juju, disturb };
}
