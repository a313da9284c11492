// A grant and a team through generated types. With GATEWAY and TOKEN from the demo, in this folder:
//
//   npm ci
//   npx openapi-typescript ../../../openapi/openapi.json --output gateway.d.ts
//   npx tsc && node life-cycle.js

import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { paths } from "./gateway.js";

const gateway = createClient<paths>({
  baseUrl: process.env.GATEWAY,
  headers: { Authorization: `Bearer ${process.env.TOKEN}` },
});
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
