// The Requests screen, and one request.

import { address, go } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { filter, filters } from "./forms.js";
import { button, heading, PAGE_SIZE, pagedAt, pager, section, table } from "./layout.js";
import { level, quote, state, targetLink, userLink } from "./names.js";
import { region } from "./region.js";
import { ask, awaitsMe, mayAsk, requestButtons } from "./request-actions.js";
import { hasRole, me, update } from "./session.js";
import { empty, warnings } from "./states.js";
import { moment, timeLeft } from "./time.js";

const STATES = ["waiting", "granted", "denied", "withdrawn", "lapsed", "failed", "ended"];

/** @param {Api.AccessRequest} request */
function progress({ state, approvals, approvals_needed, lapses_at, expires_at, outcome }) {
  if (state === "waiting") return [`${approvals.length} of ${approvals_needed} approved, `, timeLeft(lapses_at)];
  return state === "granted" && expires_at ? timeLeft(expires_at) : outcome;
}

/** @param {Api.AccessRequest[]} requests */
const list = (requests, buttons = requestButtons) =>
  table(requests, {
    Who: ({ user }) => userLink(user),
    "Asks for": ({ access, target_id, ttl, reason }) => [
      level(access),
      " on ",
      targetLink(target_id),
      ` for ${ttl}`,
      quote(reason),
    ],
    State: (request) => [state(request.state), h("small", {}, progress(request))],
    Asked: ({ id, created_at }) => h("a", { href: address("request", { id }) }, moment(created_at)),
    Actions: requests.some((request) => buttons(request).length > 0) && buttons,
  });

/** What one may ask for and approve changes with groups and targets. Reading it asks Juju, so the screen does not wait. */
async function catchUp() {
  const shape = () => JSON.stringify([mayAsk(), me().approves, me().incomplete.map(({ id }) => id)]);
  const [place, drawn] = [location.href, shape()];
  update(await get("/v1/me").catch(me));
  if (shape() === drawn || place !== location.href || document.querySelector("dialog")) return;
  go(location.pathname + location.search + location.hash);
}

/** @param {Params} params */
export function requestsScreen({ state, user, cursor, inbox }) {
  catchUp();
  const approves = me().approves.length > 0;
  const seesOthers = approves || hasRole("reader");
  const advice = mayAsk()
    ? "Choose “Ask for access” to make one."
    : seesOthers
      ? "Requests show here as people make them."
      : "No entitlement offers you anything to ask for. An admin can add you to one.";
  const waiting = () =>
    region(
      "requests",
      () => get("/v1/requests", { to_approve: true, cursor: inbox, limit: PAGE_SIZE }),
      ({ items, next_cursor }) => [
        items.length ? list(items) : empty("Nothing waits for you", "New requests show here as they are made."),
        pager(next_cursor, "inbox"),
      ],
    );
  return [
    heading(
      "Requests",
      "Access for a while, which ends by itself.",
      mayAsk() && button("Ask for access", ask, "primary"),
    ),
    warnings(me().incomplete),
    approves && pagedAt("inbox", section("Waiting for you", waiting())),
    pagedAt(
      "cursor",
      section(
        seesOthers ? "All requests" : "Your requests",
        filters(filter("State", "state", STATES), seesOthers && filter("User", "user", "text")),
        region(
          "requests",
          () => get("/v1/requests", { state, user, cursor, limit: PAGE_SIZE }),
          ({ items, next_cursor }) => [
            items.length
              ? list(items, (request) => (awaitsMe(request) ? [] : requestButtons(request)))
              : state || user
                ? empty("No request matches", "Try fewer filters.")
                : empty("No requests yet", advice),
            pager(next_cursor),
          ],
        ),
      ),
    ),
  ];
}

/** @param {Params} params */
export const requestScreen = ({ id }) => [
  heading("Request", id),
  region(
    "the request",
    () => get("/v1/requests/{id}", { id }),
    (request) => [
      request.pending &&
        warnings([
          {
            detail: request.abandoned
              ? "Juju has not followed this request, and an admin has abandoned the change."
              : "Juju has yet to follow this request. The gateway keeps trying.",
          },
        ]),
      list([request]),
      section(
        "Approvals",
        request.approvals.length
          ? table(request.approvals, {
              Who: ({ user }) => userLink(user),
              When: ({ time }) => moment(time),
              Reason: ({ reason }) => quote(reason),
            })
          : empty(
              "No approvals",
              `The entitlement ${request.entitlement} takes ${request.approvals_needed || "none"}.`,
            ),
      ),
    ],
  ),
];
