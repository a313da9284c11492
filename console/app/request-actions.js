// Asking, approving, denying and withdrawing, each offered only to those who may.

import { path } from "./api.js";
import { propose } from "./change.js";
import { h } from "./dom.js";
import { field, offer, select } from "./forms.js";
import { button } from "./layout.js";
import { LEVELS, parseTarget, quote } from "./names.js";
import { hasRole, me } from "./session.js";

/** @param {{state?: string}} request */
const standing = ({ state }) =>
  state === "waiting"
    ? "The request is waiting for approval."
    : state === "failed"
      ? "The request failed."
      : `The request is ${state}.`;

/** @param {string} user */
const isMe = (user) => user.toLowerCase() === me().user?.toLowerCase();

export const mayAsk = () => me().entitlements.some(({ targets }) => targets.length > 0);

/** @param {Api.AccessRequest} request */
export const awaitsMe = ({ state, user, entitlement, approvals }) =>
  state === "waiting" &&
  me().approves.includes(entitlement) &&
  !isMe(user) &&
  !approvals.some(({ user }) => isMe(user));

export function ask() {
  const offered = me().entitlements.filter(({ targets }) => targets.length > 0);
  const entitlement = select(
    "entitlement",
    offered.map(({ name }) => name),
  );
  const [target, access] = [select("target", []), select("access", [])];
  const ttl = h("input", { name: "ttl", required: true });
  const duration = field("Duration", ttl, "Such as 30m or 1h.");
  const chosen = () => offered[entitlement.selectedIndex];
  function update() {
    const { targets, levels, max_ttl } = chosen();
    offer(
      target,
      targets.map((id) => [id, `${parseTarget(id).spelling} (${parseTarget(id).kind})`]),
    );
    offer(
      access,
      levels.filter((level) => LEVELS[parseTarget(target.value).kind]?.includes(level)),
    );
    const cap = me().max_ttl ? ` Your token allows ${me().max_ttl}.` : "";
    duration.querySelector("small")?.replaceChildren(`Such as 30m, and at most ${max_ttl}.${cap}`);
  }
  entitlement.addEventListener("change", update);
  target.addEventListener("change", update);
  update();
  propose({
    title: "Ask for access",
    verb: "Ask",
    fields: [
      offered.length > 1 && field("Entitlement", entitlement),
      field("Target", target),
      h("div", { class: "pair" }, field("Level", access), duration),
      field(
        "Reason",
        h("input", { name: "reason", required: true, maxlength: "1024" }),
        "Approvers read this, and the audit trail keeps it.",
      ),
    ],
    call: (input) => ({ method: "POST", path: "/v1/requests", body: { ...input, entitlement: chosen().name } }),
    summary({ target = "", access, ttl }) {
      const { approvals } = chosen();
      const when = approvals
        ? `It takes ${approvals} approval${approvals > 1 ? "s" : ""}, and the time starts then.`
        : "It is granted at once.";
      return `Ask for ${access} on ${parseTarget(target).spelling}, for ${ttl}. ${when}`;
    },
    done: standing,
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
        takesReason: true,
        call: ({ reason }) => ({
          method: "POST",
          path: path`/v1/requests/${id}/${action}`,
          body: { reason: reason || null },
        }),
        summary: () => [
          state === "granted" ? `End ${user}'s ${what} now.` : `${verb} ${user}'s request for ${what}, for ${ttl}.`,
          quote(reason),
        ],
        done: standing,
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
