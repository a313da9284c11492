// Reads what the ledger has of a grant's claims, and which of them the viewer may change.

import { get } from "./api.js";
import { actsAs, mayWrite } from "./rights.js";

/** @typedef {{manager: string, set: string}} Holder */

const UNDECLARABLE = ["default", "policy", "user"];

/** A target that is gone shares its grants' IDs with its namesakes. @param {Api.Grant} grant */
export const keyOf = ({ id, target_uuid }) => `${id} ${target_uuid}`;

/** @param {Api.Grant} grant */
export const isLive = ({ state }) => state !== "target_gone";

/** @param {Api.Grant | undefined} grant @param {Holder} holder */
export const claimOf = (grant, { manager, set }) =>
  grant?.claims.find((claim) => claim.manager === manager && claim.set === set);

/** The grants of one ID, live or gone. The list asks no controller. @param {{user: string, target_id: string}} grant */
export const recorded = async ({ user, target_id }) => (await get("/v1/grants", { user, target_id })).items;

/**
 * The claims that the viewer may change one by one. A declared set's follow its document, and a request's its request.
 * @param {Api.Grant[]} grants
 * @returns {Promise<Record<string, Api.Claim[]>>} By `keyOf`.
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
  return Object.fromEntries(grants.map((grant) => [keyOf(grant), candidates(grant).filter(isFree)]));
}

/**
 * A release that waits for a consent is sent again, by the same manager and set. Only the audit trail names those.
 * @param {Api.Grant[]} grants
 * @returns {Promise<Record<string, Holder>>} By `keyOf`, for the releases that the viewer may repeat.
 */
export async function awaitedConsents(grants) {
  const found = grants.map(async (grant) => {
    const { user, target_id, pending } = grant;
    if (!pending?.last_error?.match(/allow_(lockout|suspend)/) || !mayWrite(target_id)) return [];
    // A claim that was only lowered waits for a consent too, and a release would end it.
    const query = { user, target_id, action: "released", since: pending.since, order: "desc", limit: 1 };
    const [{ manager, set } = {}] = (await get("/v1/audit", query)).items;
    const isReleased = manager && set && actsAs(manager) && !claimOf(grant, { manager, set });
    return isReleased ? [[keyOf(grant), { manager, set }]] : [];
  });
  return Object.fromEntries((await Promise.all(found)).flat());
}
