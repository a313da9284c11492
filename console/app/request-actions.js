// Asking, approving, denying and withdrawing, each offered only to those who may.

import { get, path } from "./api.js";
import { Obstacle, propose } from "./change.js";
import { h } from "./dom.js";
import { field, offer, select } from "./forms.js";
import { button } from "./layout.js";
import { parseTarget, quote } from "./names.js";
import { verdict } from "./outcome.js";
import { levelsFor, reachesKind } from "./rights.js";
import { hasRole, me } from "./session.js";
import { timeLeft } from "./time.js";

/** @typedef {Api.RequestStatus & Api.Effects} Answer */

/** The state that each decision leads to. @type {Record<string, string>} */
const DECIDED = { approve: "granted", deny: "denied", withdraw: "withdrawn" };

/** @param {Api.RequestStatus} request @param {string} wanted The state that it was meant to come to. */
function standing({ state, outcome, abandoned }, wanted) {
  if (abandoned) return verdict("bad", `The request is ${state}, but an admin abandoned the change in Juju.`);
  if (state === wanted) return verdict("good", `The request is ${state}.`);
  if (state === "waiting") return verdict("warn", "The request is waiting for approval.");
  return verdict("bad", `The request is over: ${state}. `, outcome);
}

/** Asking again changes nothing, whatever duration and reason are sent. @param {Api.RequestStatus} request */
const already = ({ access, target_id, ttl, state, pending, expires_at, lapses_at, reason }) => [
  `You have already asked for ${access} on ${parseTarget(target_id).spelling}, for ${ttl}. `,
  state === "waiting" ? "That request is waiting for approval, with " : "That request is granted, with ",
  timeLeft(expires_at ?? lapses_at),
  pending && ", but Juju has not given the access",
  `. To ask on other terms, ${state === "waiting" ? "withdraw" : "end"} it first.`,
  quote(reason),
];

/** @param {string} user */
const isMe = (user) => user.toLowerCase() === me().user?.toLowerCase();

/** The viewer's entitlements, each with the kinds on which their token allows one of its levels. */
const askable = () =>
  me().entitlements.flatMap((entitlement) => {
    const kinds = [...new Set(entitlement.patterns.map((pattern) => parseTarget(pattern).kind))].filter(
      (kind) => reachesKind(kind) && levelsFor(kind).some((level) => entitlement.levels.includes(level)),
    );
    return kinds.length > 0 ? [{ ...entitlement, kinds }] : [];
  });

export const mayAsk = () => askable().length > 0;

/** @param {Api.AccessRequest} request */
export const awaitsMe = ({ state, user, entitlement, approvals }) =>
  state === "waiting" &&
  me().approves.includes(entitlement) &&
  !isMe(user) &&
  !approvals.some(({ user }) => isMe(user));

/** @param {Params} _ @param {Answer} plan */
async function askSummary(_, plan) {
  const { id, user, state, access, target_id, ttl, approvals_needed: needed } = plan;
  // A dry run answers alike for a new request and an open one, but only the open one is listed.
  const { items } = await get("/v1/requests", { user, state, limit: 1000 });
  if (items.some((request) => request.id === id)) throw new Obstacle(already(plan));
  const when = needed
    ? `It takes ${needed} approval${needed > 1 ? "s" : ""}, and the time starts then.`
    : "It is granted at once.";
  return `Ask for ${access} on ${parseTarget(target_id).spelling}, for ${ttl}. ${when}`;
}

export function ask() {
  const offered = askable();
  const entitlement = select(
    "entitlement",
    offered.map(({ name }) => name),
  );
  const [kind, access] = [select("kind", []), select("access", [])];
  // The gateway lists only so many targets, so any name can be typed.
  const known = h("datalist", { id: "askable" });
  const target = h("input", {
    name: "target",
    list: known.id,
    required: true,
    autocomplete: "off",
    autocapitalize: "off",
  });
  const [kindField, targetField] = [field("Kind", kind), field("Target", target, "Its name.")];
  const duration = field("Duration", h("input", { name: "ttl", required: true }), "Such as 30m or 1h.");
  function update() {
    const { kinds, targets, patterns, levels, max_ttl } = offered[entitlement.selectedIndex];
    offer(kind, kinds);
    kindField.hidden = kinds.length === 1;
    offer(
      access,
      levelsFor(kind.value).filter((level) => levels.includes(level)),
    );
    /** @param {string[]} ids */
    const spelled = (ids) => ids.map(parseTarget).flatMap((one) => (one.kind === kind.value ? [one.spelling] : []));
    const names = spelled(targets);
    offer(known, names);
    target.defaultValue = names.length === 1 ? names[0] : "";
    targetField.querySelector("small")?.replaceChildren(`You may ask for ${spelled(patterns).join(", ")}.`);
    const cap = me().max_ttl ? ` Your token allows ${me().max_ttl}.` : "";
    duration.querySelector("small")?.replaceChildren(`Such as 30m, and at most ${max_ttl}.${cap}`);
  }
  entitlement.addEventListener("change", update);
  kind.addEventListener("change", update);
  update();
  propose({
    title: "Ask for access",
    verb: "Ask",
    fields: [
      offered.length > 1 && field("Entitlement", entitlement),
      kindField,
      targetField,
      known,
      h("div", { class: "pair" }, field("Level", access), duration),
      field(
        "Reason",
        h("input", { name: "reason", required: true, maxlength: "1024" }),
        "Approvers read this, and the audit trail keeps it.",
      ),
    ],
    call: (input) => ({ method: "POST", path: "/v1/requests", body: { entitlement: offered[0].name, ...input } }),
    summary: askSummary,
    done: (request, status) => (status === 200 ? verdict("warn", already(request)) : standing(request, "granted")),
  });
}

/** @param {Api.AccessRequest} request */
export function requestButtons(request) {
  const { id, state, user, access, target_id, ttl, reason, entitlement } = request;
  /** @param {string} verb @param {string} action */
  function decide(verb, action) {
    const what = `${access} on ${parseTarget(target_id).spelling}`;
    const removes = action !== "approve";
    const change = () =>
      propose({
        title: state === "granted" ? "End access early" : `${verb} a request`,
        verb,
        removes,
        reason: "optional",
        call: () => ({ method: "POST", path: path`/v1/requests/${id}/${action}` }),
        summary: () => [
          state === "granted" ? `End ${user}'s ${what} now.` : `${verb} ${user}'s request for ${what}, for ${ttl}.`,
          quote(reason),
        ],
        done: (/** @type {Answer} */ request) => standing(request, DECIDED[action]),
      });
    return button(verb, change, removes ? undefined : "primary");
  }
  const approves = me().approves.includes(entitlement) && !isMe(user);
  const withdraws = isMe(user) || hasRole("admin");
  if (state === "granted") return approves || withdraws ? [decide("End now", "withdraw")] : [];
  if (state !== "waiting") return [];
  if (!approves) return withdraws ? [decide("Withdraw", "withdraw")] : [];
  return [...(awaitsMe(request) ? [decide("Approve", "approve")] : []), decide("Deny", "deny")];
}
