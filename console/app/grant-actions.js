// The changes that can be made to a grant, each offered only to those who may make it.

import { get, path } from "./api.js";
import { propose } from "./change.js";
import { h } from "./dom.js";
import { field, offer, select, suggestions } from "./forms.js";
import { button } from "./layout.js";
import { isEntitlement, LEVELS, parseTarget } from "./names.js";
import { hasRole, me } from "./session.js";

/** @typedef {{manager: string, set: string}} Holder */

const UNDECLARABLE = ["default", "policy", "user"];

/** @param {string} kind */
const levelsFor = (kind) => (LEVELS[kind] ?? []).filter((level) => me().levels?.includes(level) ?? true);

function writableKinds() {
  const kinds = hasRole("admin") ? Object.keys(LEVELS) : hasRole("writer") ? ["model", "offer"] : [];
  return kinds.filter(
    (kind) => me().targets?.some((pattern) => [kind, "*"].includes(parseTarget(pattern).kind)) ?? true,
  );
}

/** @param {string} targetId */
function mayWrite(targetId) {
  const { kind, model } = parseTarget(targetId);
  return writableKinds().includes(kind) && (hasRole("admin") || kind !== "model" || model !== "controller");
}

/** @param {string} manager */
const actsAs = (manager) => (hasRole("admin") || manager === me().manager) && !isEntitlement(manager);

/** @param {Api.Grant} grant */
const named = ({ user, target }) => `${user} on ${target}`;

/** @param {string | undefined} user @param {string | undefined} targetId */
export function grantButton(user, targetId) {
  const kinds = writableKinds().filter((kind) => levelsFor(kind).length > 0);
  const target = targetId ? parseTarget(targetId) : null;
  const allowed = targetId ? mayWrite(targetId) && kinds.includes(parseTarget(targetId).kind) : kinds.length > 0;
  function open() {
    const { max_ttl, require_reason } = me();
    const name = { required: true, autocomplete: "off", autocapitalize: "off" };
    const who = h("input", { name: "user", value: user, ...name });
    const kind = select("kind", kinds, target?.kind);
    const where = h("input", { name: "target", value: target?.spelling, ...name });
    const access = select("access", levelsFor(kind.value));
    kind.addEventListener("change", () => offer(access, levelsFor(kind.value)));
    const lasts = max_ttl ? `At most ${max_ttl}.` : "Such as 8h or 7d, or empty for no end.";
    propose({
      title: "Grant access",
      verb: "Grant",
      fields: [
        field("User", who),
        h("div", { class: "pair" }, field("Kind", kind), field("Target", where, "Such as prod:alice/web.")),
        h(
          "div",
          { class: "pair" },
          field("Level", access),
          field("Duration", h("input", { name: "ttl", required: !!max_ttl }), lasts),
        ),
        field(
          require_reason ? "Reason" : "Reason (optional)",
          h("input", { name: "reason", required: require_reason, maxlength: "1024" }),
        ),
        suggestions(who, async (search) =>
          (await get("/v1/users", { search, limit: 10 })).items.map(({ user }) => user),
        ),
        suggestions(where, async (search) =>
          (await get("/v1/targets", { search, kind: kind.value, limit: 10 })).items.map(({ target }) => target),
        ),
      ],
      call: ({ user, kind, target, access, ttl, reason }) => ({
        method: "POST",
        path: "/v1/changes",
        body: { grant: [{ kind, targets: [target], users: [user], access, ttl: ttl || null, reason: reason || null }] },
      }),
      summary: ({ user, target, access, ttl }) =>
        `Give ${user} ${access} on ${target}, ${ttl ? `for ${ttl}` : "until it is released"}.`,
    });
  }
  return allowed && button("Grant access", open, "primary");
}

/**
 * The claims that the viewer may change one by one. A declared set's follow its document, and a request's its request.
 * @param {Api.Grant[]} grants
 * @returns {Promise<Record<string, Api.Claim[]>>} By grant ID.
 */
export async function changeableClaims(grants) {
  /** @param {Api.Grant} grant */
  const candidates = ({ claims, target_id }) =>
    claims.filter(({ manager, via }) => mayWrite(target_id) && actsAs(manager) && !via.group && !via.pattern);
  const managers = new Set(
    grants
      .flatMap(candidates)
      .filter(({ set }) => !UNDECLARABLE.includes(set))
      .map(({ manager }) => manager),
  );
  const pages = await Promise.all([...managers].map((manager) => get("/v1/sets", { manager, limit: 1000 })));
  const declared = pages.flatMap(({ items }) => items.filter((set) => set.declared));
  /** @param {Api.Claim} claim */
  const isFree = (claim) => !declared.some(({ manager, set }) => manager === claim.manager && set === claim.set);
  return Object.fromEntries(grants.map((grant) => [grant.id, candidates(grant).filter(isFree)]));
}

/** @param {Holder} holder */
const holder = ({ manager, set }) => ({ set, manager: manager === me().manager ? null : manager });

/** @param {Api.Grant} grant @param {Api.Claim} claim */
export const releaseButton = (grant, claim) =>
  button(grant.claims.length > 1 ? `Release ${claim.access} (${claim.set})` : "Release", () =>
    propose({
      title: "Release a claim",
      verb: "Release",
      removes: true,
      takesReason: true,
      call: ({ reason }) => ({
        method: "DELETE",
        path: path`/v1/grants/${grant.id}`,
        query: { ...holder(claim), reason },
      }),
      summary: () =>
        `End ${claim.manager}'s claim of ${claim.access} for ${named(grant)}. They keep what anyone else gave them.`,
    }),
  );

/**
 * A release that waits for a consent is sent again, by the same manager and set. Only the audit trail names those.
 * @param {Api.Grant[]} grants
 * @returns {Promise<Record<string, Holder>>} By grant ID, for the releases that the viewer may repeat.
 */
export async function awaitedConsents(grants) {
  const waiting = grants.filter(
    ({ target_id, pending }) => mayWrite(target_id) && /allow_(lockout|suspend)/.test(pending?.last_error ?? ""),
  );
  const found = waiting.map(async ({ id, user, target_id }) => {
    const { items } = await get("/v1/audit", { user, target_id, action: "released", order: "desc", limit: 1 });
    return items.flatMap(({ manager, set }) => (manager && set && actsAs(manager) ? [[id, { manager, set }]] : []));
  });
  return Object.fromEntries((await Promise.all(found)).flat());
}

/** @param {Api.Grant} grant @param {Holder} releaser */
export const consentButton = (grant, releaser) =>
  button("Give consent", () =>
    propose({
      title: "Finish a release",
      verb: "Release",
      removes: true,
      call: () => ({ method: "DELETE", path: path`/v1/grants/${grant.id}`, query: holder(releaser) }),
      summary: () => `Finish lowering ${named(grant)}.`,
    }),
  );

/** @param {Api.Grant} grant */
export const revokeButton = (grant) =>
  hasRole("admin") &&
  (grant.claims.length > 0 || !grant.protected) &&
  button("Revoke", () =>
    propose({
      title: "Revoke a grant",
      verb: "Revoke",
      removes: true,
      takesReason: true,
      call: ({ reason }) => ({ method: "POST", path: path`/v1/grants/${grant.id}/revoke`, query: { reason } }),
      summary: () => `End every claim for ${named(grant)}, whoever made it, and any access given outside the gateway.`,
    }),
  );

/** An admin repairs the whole target, and a writer puts their own claim again. @param {Api.Grant} grant @param {Api.Claim | undefined} claim */
export function repairButton(grant, claim) {
  const change = { title: "Repair drift", verb: "Repair" };
  if (hasRole("admin")) {
    return button("Repair", () =>
      propose({
        ...change,
        takesReason: true,
        call: ({ reason }) => ({
          method: "POST",
          path: path`/v1/targets/${grant.target_id}/reconcile`,
          query: { reason },
        }),
        summary: () => `Move every grant on ${grant.target} to the level that is claimed.`,
      }),
    );
  }
  if (!claim) return null;
  const { access, expires_at, reason } = claim;
  return button("Repair", () =>
    propose({
      ...change,
      call: () => ({
        method: "PUT",
        path: path`/v1/grants/${grant.id}`,
        query: holder(claim),
        body: { access, expires_at, reason },
      }),
      summary: () => `Put your claim of ${access} for ${named(grant)} again.`,
    }),
  );
}

/** @param {Api.Grant} grant */
export const abandonButton = (grant) =>
  hasRole("admin") &&
  button("Abandon", () =>
    propose({
      title: "Abandon a stuck change",
      verb: "Abandon",
      removes: true,
      fields: field("Reason", h("input", { name: "reason", required: true, maxlength: "1024" })),
      call: ({ reason }) => ({ method: "POST", path: path`/v1/grants/${grant.id}/abandon`, body: { reason } }),
      summary: () => `Stop trying to change ${named(grant)}. Juju may go on holding the level.`,
    }),
  );
