// A grant, a review, a team and a request through generated types. With the demo's variables, in this folder:
//
//   npm ci
//   npx openapi-typescript ../../../openapi/openapi.json --output gateway.d.ts
//   npx tsc && node life-cycle.js

import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { paths } from "./gateway.js";

const clientWith = (token?: string) =>
  createClient<paths>({ baseUrl: process.env.GATEWAY, headers: { Authorization: `Bearer ${token}` } });
const gateway = clientWith(process.env.TOKEN);
const user = "a.b+c@example.com";

const made = await gateway.POST("/v1/grants", {
  params: { query: { on_behalf_of: "alice" } },
  body: { kind: "offer", target: "prod:alice/db.postgresql", user, access: "consume", ttl: "8h" },
});
assert(made.data, made.error?.detail);
assert.equal(made.data.live_access, "consume");
const path = { id: made.data.id };

// The ETag makes the change fail if the claim has been changed since this read.
const read = await gateway.GET("/v1/grants/{id}", { params: { path } });
const lowered = await gateway.PUT("/v1/grants/{id}", {
  params: { path, header: { "If-Match": read.response.headers.get("ETag") ?? "" } },
  body: { access: "read" },
});
assert.equal(lowered.data?.live_access, "read");

const released = await gateway.DELETE("/v1/grants/{id}", { params: { path, query: { reason: "done" } } });
assert.equal(released.data?.live_access, null);
const gone = await gateway.GET("/v1/grants/{id}", { params: { path } });
assert.equal(gone.error?.code, "grant-not-found");

const trail = await gateway.GET("/v1/audit", { params: { query: { user } } });
assert(typeof trail.data === "object");
const actions = trail.data.items.map((record) => record.action);
assert.equal(actions.at(-1), "lowered");
console.log(`${path.id}: ${actions.join(", ")}`);

const found = await gateway.GET("/v1/users", { params: { query: { search: "HEID" } } });
assert.deepEqual(found.data?.items, [{ user: "heidi", blocked: false }]);
const held = await gateway.GET("/v1/access", {
  params: { query: { user: "heidi", target_id: "model~prod~frank~etl" } },
});
assert(typeof held.data === "object", held.error?.detail);
const [{ access, via }] = held.data.items;
assert.deepEqual([access, via[0].source, via[0].group], ["write", "claim", "data-team"]);

const [group, set] = [{ group: "guests" }, { set: "guests" }];
await gateway.PUT("/v1/groups/{group}", {
  params: { path: group },
  body: { members: ["bob", { user: "dave", ttl: "12h" }] },
});
const declared = await gateway.PUT("/v1/sets/{set}", {
  params: { path: set },
  body: { bindings: [{ targets: ["model~prod~alice~d*"], groups: ["guests"], access: "read" }] },
});
assert.equal(declared.data?.claims, 2, declared.error?.detail);

const left = await gateway.DELETE("/v1/groups/{group}/members/{user}", { params: { path: { ...group, user: "bob" } } });
assert.deepEqual(left.data?.changes, [{ id: "model~prod~alice~db~bob", before: "read", after: null }]);
const deleted = await gateway.DELETE("/v1/sets/{set}", { params: { path: set } });
assert.equal(deleted.data?.changes.length, 1);
await gateway.DELETE("/v1/groups/{group}", { params: { path: group } });

const requester = clientWith(process.env.REQUESTER_TOKEN);
const approver = clientWith(process.env.APPROVER_TOKEN);
const me = await requester.GET("/v1/me");
assert(me.data, me.error?.detail);
const wanted = { target: me.data.entitlements[0].targets[0], access: "admin", ttl: "1h", reason: "INC-7" };
const asked = await requester.POST("/v1/requests", { body: wanted });
assert(asked.data, asked.error?.detail);
const waiting = await approver.GET("/v1/requests", { params: { query: { to_approve: true, user: "grace" } } });
assert.equal(waiting.data?.items[0].id, asked.data.id);

const first = { path: { id: asked.data.id } };
const granted = await approver.POST("/v1/requests/{id}/approve", { params: first, body: {} });
assert.equal(granted.data?.changes[0].after, "admin", granted.error?.detail);
const over = { reason: "INC-7 is over" };
const withdrawn = await requester.POST("/v1/requests/{id}/withdraw", { params: first, body: over });
assert.equal(withdrawn.data?.changes[0].after, "write", withdrawn.error?.detail);

const again = await requester.POST("/v1/requests", { body: wanted });
assert(again.data, again.error?.detail);
const second = { path: { id: again.data.id } };
await approver.POST("/v1/requests/{id}/deny", { params: second, body: over });
const denied = await requester.GET("/v1/requests/{id}", { params: second });
assert.equal(denied.data?.state, "denied");

const revoked = await gateway.POST("/v1/actors/{actor}/revoke-tokens", {
  params: { path: { actor: "local:leaked" }, query: { reason: "It was in a log" } },
});
assert.deepEqual(revoked.data?.frozen, [], revoked.error?.detail);
