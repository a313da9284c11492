// The changes that can be made to a grant, each offered only to those who may make it.

import { address } from "./address.js";
import { get, path, Refusal, send } from "./api.js";
import { Obstacle, propose, STALE } from "./change.js";
import { claimOf, isLive, keyOf, recorded } from "./claims.js";
import { h } from "./dom.js";
import { field, offer, select, suggestions } from "./forms.js";
import { button } from "./layout.js";
import { LEVELS, parseTarget } from "./names.js";
import { grantsOf, verdict } from "./outcome.js";
import { levelsFor, mayWrite, writableKinds } from "./rights.js";
import { hasRole, me } from "./session.js";
import { moment } from "./time.js";

/** @import { Holder } from "./claims.js" */

/** @param {Api.Grant} grant */
const named = ({ user, target }) => `${user} on ${target}`;

/** @param {Api.Claim} claim */
const terms = ({ access, expires_at }) =>
  expires_at ? [`${access} until `, moment(expires_at)] : [`${access} with no end`];

/** Where a grant that is made here goes. */
const ownSet = () => ({ manager: me().manager, set: "default" });

/** Whether the holder claims this level, and Juju holds at least that. @param {Api.Grant} grant @param {Holder} holder @param {string} access */
function gives(grant, holder, access) {
  const levels = LEVELS[grant.kind] ?? [];
  const isHeld = levels.indexOf(grant.live_access ?? "") >= levels.indexOf(access);
  return isLive(grant) && isHeld && claimOf(grant, holder)?.access === access;
}

/** @param {Params} input @param {import("./outcome.js").Result} plan */
async function grantSummary({ access, ttl }, plan) {
  const [grant] = grantsOf(plan);
  const skipped = plan.warnings.find(({ code }) => code === "user-blocked");
  if (skipped || !grant) throw new Obstacle(`Nothing would be granted. ${skipped?.detail ?? ""}`);
  const earlier = claimOf((await recorded(grant)).find(isLive), ownSet());
  return [
    `Give ${grant.user} ${access} on ${grant.target}, ${ttl ? `for ${ttl}` : "until it is released"}. `,
    earlier && h("strong", {}, "Replaces your claim of ", terms(earlier), "."),
  ];
}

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
      summary: grantSummary,
      isMet: (grant, { access = "" }) => gives(grant, ownSet(), access),
    });
  }
  return allowed && button("Grant access", open, "primary");
}

/** @param {Holder} holder */
const holder = ({ manager, set }) => ({ set, manager: manager === me().manager ? null : manager });

/** While Juju is down there is no tag to read, but a claim can still be released. @param {Api.Grant} grant @param {Holder} claim */
async function tagOf(grant, claim) {
  try {
    return (await send({ path: path`/v1/grants/${grant.id}`, query: holder(claim) })).headers.get("ETag") ?? "*";
  } catch (error) {
    if (error instanceof Refusal) return "*";
    throw error;
  }
}

/**
 * Stops a change unless the claim is still as the screen shows it, and no other would go with it.
 * @param {Api.Grant} grant @param {Api.Claim} claim
 */
async function unchanged(grant, claim) {
  // The tag is read first, so that it is no newer than the claim that is compared.
  const headers = isLive(grant) ? { "If-Match": await tagOf(grant, claim) } : undefined;
  const namesakes = await recorded(grant);
  const now = namesakes.find((one) => keyOf(one) === keyOf(grant) && isLive(one) === isLive(grant));
  if (JSON.stringify(claimOf(now, claim)) !== JSON.stringify(claim)) throw new Obstacle(STALE);
  const live = !isLive(grant) && claimOf(namesakes.find(isLive), claim);
  if (!live) return headers;
  throw new Obstacle([
    `A new ${grant.kind} has this name, and a release would also end ${grant.user}'s claim there, of `,
    terms(live),
    ". The old claim gives nothing, and goes when ",
    h("a", { href: address("access", { user: grant.user, target_id: grant.target_id }) }, "the new one"),
    " is released.",
  ]);
}

/** @param {Api.Grant} grant @param {Api.Claim} claim */
export const releaseButton = (grant, claim) =>
  button(grant.claims.length > 1 ? `Release ${claim.access} (${claim.set})` : "Release", () =>
    propose({
      title: "Release a claim",
      verb: "Release",
      removes: true,
      reason: "optional",
      check: () => unchanged(grant, claim),
      call: () => ({ method: "DELETE", path: path`/v1/grants/${grant.id}`, query: holder(claim) }),
      summary: () => [
        `End ${claim.manager}'s claim of ${claim.access} for ${named(grant)}`,
        isLive(grant) ? ". They keep what anyone else gave them." : ", which is gone.",
      ],
    }),
  );

/** @param {Api.Grant} grant @param {Holder} releaser */
export const consentButton = (grant, releaser) =>
  button("Give consent", () =>
    propose({
      title: "Finish a release",
      verb: "Release",
      removes: true,
      call: () => ({
        method: "DELETE",
        path: path`/v1/grants/${grant.id}`,
        query: holder(releaser),
        // A claim that was made since must stay.
        headers: { "If-None-Match": "*" },
      }),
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
      reason: "optional",
      call: () => ({ method: "POST", path: path`/v1/grants/${grant.id}/revoke` }),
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
        reason: "optional",
        call: () => ({ method: "POST", path: path`/v1/targets/${grant.target_id}/reconcile` }),
        isMet: (repaired) => isLive(repaired) && repaired.state !== "drifted",
        summary: () => `Move every grant on ${grant.target} to the level that is claimed.`,
      }),
    );
  }
  if (!claim) return null;
  const { access, expires_at, reason } = claim;
  return button("Repair", () =>
    propose({
      ...change,
      check: () => unchanged(grant, claim),
      isMet: (repaired) => gives(repaired, claim, access),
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
      reason: "required",
      call: () => ({ method: "POST", path: path`/v1/grants/${grant.id}/abandon` }),
      done: () => verdict("good", "The change is abandoned."),
      summary: () => `Stop trying to change ${named(grant)}. Juju may go on holding the level.`,
    }),
  );
