// Changes the simulated controller by hand, as the `juju` command would. Node.js 20 has no WebSocket, so a page lends its own.

import assert from "node:assert/strict";

const VERSIONS = { Admin: 3, ModelManager: 10, UserManager: 3 };

export async function byHand(t, browser, { juju, call }) {
  // The simulator's certificate is from a CA of its own.
  const context = await browser.newContext({ ignoreHTTPSErrors: true });
  t.after(() => context.close());
  const page = await context.newPage();
  const login = { "auth-tag": `user-${juju.username}`, credentials: juju.password, "client-version": "3.6.0" };
  const frame = (type, request, params) =>
    JSON.stringify({ "request-id": 1, type, version: VERSIONS[type], request, params });
  /** Each call has a socket of its own, since an upgrade closes them all. */
  async function rpc(...call) {
    const answers = await page.evaluate(
      ([address, ...frames]) =>
        new Promise((resolve) => {
          const [socket, answers] = [new WebSocket(`wss://${address}/api`), []];
          const next = () => (frames.length ? socket.send(frames.shift()) : socket.close());
          socket.onopen = next;
          socket.onmessage = ({ data }) => answers.push(data) && next();
          socket.onclose = () => resolve(answers);
        }),
      [juju.address, frame("Admin", "Login", login), frame(...call)],
    );
    assert.equal(answers.length, 2);
    assert.doesNotMatch(answers.join(), /"error":["{]/);
  }
  return {
    async revoke(model, user, access) {
      const { uuid } = await call("GET", `/v1/targets/${model}`);
      const changes = [{ action: "revoke", access, "model-tag": `model-${uuid}`, "user-tag": `user-${user}` }];
      await rpc("ModelManager", "ModifyModelAccess", { changes });
    },
    disableUser: (user) => rpc("UserManager", "DisableUser", { entities: [{ tag: `user-${user}` }] }),
    enableUser: (user) => rpc("UserManager", "EnableUser", { entities: [{ tag: `user-${user}` }] }),
    async addModel(name) {
      await rpc("ModelManager", "CreateModel", { name, "owner-tag": "user-admin" });
      return `model~prod~admin~${name}`;
    },
  };
}
