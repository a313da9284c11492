// What a change does, and how it stands once it has been sent.

import { address } from "./address.js";
import { get } from "./api.js";
import { keyOf, recorded } from "./claims.js";
import { h } from "./dom.js";
import { move, parseGrant, parseTarget } from "./names.js";
import { warnings } from "./states.js";

/** @typedef {Api.Effects & (Api.GrantList | Api.Grant | Api.RequestStatus)} Result */

/** @param {Api.Effects} result */
export function effects({ changes, warnings: notices }) {
  const lines = changes.map(({ id, before, after }) => {
    const { user, targetId } = parseGrant(id);
    return h(
      "li",
      {},
      h("span", {}, h("strong", {}, user), ` on ${parseTarget(targetId).spelling}`),
      move(before, after),
    );
  });
  return [lines.length > 0 && h("ul", { class: "changes" }, lines), warnings(notices)];
}

/** @param {Result} result */
export const grantsOf = (result) => ("grants" in result ? result.grants : "claims" in result ? [result] : []);

/** An abandoned grant keeps its `pending`, though nothing more will happen to it. @param {Api.Grant} grant */
const isPending = ({ state }) => state === "pending";

/** @param {Result} result */
export const isWaiting = (result) =>
  "entitlement" in result ? result.pending && !result.abandoned : grantsOf(result).some(isPending);

/** @param {Result} result */
export const causes = (result) =>
  warnings(grantsOf(result).flatMap(({ pending }) => (pending?.last_error ? [{ detail: pending.last_error }] : [])));

/** A result with what was unfinished read again. @param {Result} result @returns {Promise<Result>} */
export async function progress(result) {
  if ("entitlement" in result) return { ...result, ...(await get("/v1/requests/{id}", { id: result.id })) };
  const grants = grantsOf(result).map(async (grant) => {
    if (!isPending(grant)) return grant;
    // The ledger drops a grant of which nothing is left.
    const vacant = { ...grant, state: "in_sync", pending: null, live_access: null, claims: [] };
    return (await recorded(grant)).find((now) => keyOf(now) === keyOf(grant)) ?? vacant;
  });
  return { incomplete: [], ...result, grants: await Promise.all(grants) };
}

/** @param {string} tone @param {import("./dom.js").Content[]} words */
export const verdict = (tone, ...words) => h("div", { class: `notice ${tone}`, role: "status" }, h("p", {}, ...words));

/**
 * Says how a change to grants ended. The gateway can accept one that Juju then refuses.
 * @param {Result} sent The answer to the change.
 * @param {Result} settled
 * @param {(grant: Api.Grant) => boolean} [isMet] For a change that is meant to give access.
 */
export function grantVerdict(sent, settled, isMet) {
  const [before, grants] = [grantsOf(sent), grantsOf(settled)];
  const abandoned = grants.find(({ state }) => state === "abandoned");
  const unmet = isMet && grants.find((grant) => !isMet(grant));
  /** @param {Api.Grant} grant */
  const trail = ({ user, target_id }) => h("a", { href: address("audit", { user, target_id }) }, "See what happened");
  /** @param {Api.Grant} grant */
  const holds = ({ user, live_access }) => `${user} now has ${live_access ?? "no access"}. `;
  if (abandoned) return verdict("bad", "Not done: an admin abandoned the change. ", trail(abandoned));
  if (unmet) return verdict("bad", "It did not take effect. ", holds(unmet), trail(unmet));
  if (isMet && grants.length === 0) return verdict("bad", "Nothing was granted.");
  return verdict("good", "Done. ", grants.filter((_, index) => isPending(before[index])).map(holds));
}
