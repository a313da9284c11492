// The Audit screen: the trail, newest first.

import { amended } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { filter, filters } from "./forms.js";
import { csvButton, heading, PAGE_SIZE, pager, table } from "./layout.js";
import { groupLink, isEntitlement, level, move, parseTarget, quote, setLink, targetLink, userLink } from "./names.js";
import { region } from "./region.js";
import { empty } from "./states.js";
import { moment } from "./time.js";

const ACTIONS =
  `abandoned approved blocked claimed denied ended exclusive-cleared exclusive-set expired failed group-created
  group-deleted group-renamed imported lapsed lowered member-added member-removed observed offboarded raised refused released
  requested revoked set-declared set-deleted set-transferred taken-over target-found target-gone tokens-revoked transferred
  unblocked user-activated user-deactivated withdrawn`.split(/\s+/);

/** @param {Api.AuditRecord} record */
function subject({ user, target_id, group, manager, set }) {
  const inSet = manager && set && set !== "default" && [isEntitlement(manager) ? "on " : "set ", setLink(manager, set)];
  const context = [group && ["group ", groupLink(group)], group && inSet && ", ", inSet];
  return [
    user && userLink(user),
    user && target_id && " on ",
    target_id && targetLink(target_id),
    h(user || target_id ? "small" : "span", {}, context),
  ];
}

/** @param {Api.AuditRecord} record */
const detail = ({ action, before, after, access, expires_at, reason }) => [
  before !== after ? move(before, after) : access && level(access),
  expires_at && ["claimed", "approved", "raised"].includes(action) && [" until ", moment(expires_at)],
  quote(reason),
];

/** @param {Params} params */
export function auditScreen({ user, target_id, action, actor, since, until, cursor }) {
  const query = { user, target_id, action, actor, since, until, order: "desc" };
  const about = target_id
    ? [
        `Only for ${parseTarget(target_id).spelling}. `,
        h("a", { href: amended({ target_id: null }) }, "Show every target"),
      ]
    : "Everything that changed, newest first.";
  return [
    heading("Audit", about, csvButton("audit", query)),
    filters(
      filter("User", "user", "text"),
      filter("Action", "action", ACTIONS),
      filter("Actor", "actor", "text"),
      filter("From", "since", "time"),
      filter("Before", "until", "time"),
    ),
    region(
      "the audit trail",
      () => get("/v1/audit", { ...query, cursor, limit: PAGE_SIZE }),
      ({ items, next_cursor }) => [
        items.length
          ? table(items, {
              When: ({ time }) => moment(time),
              Action: ({ action }) => h("strong", {}, action),
              About: subject,
              Detail: detail,
              Actor: ({ actor, on_behalf_of }) => [
                h("a", { href: amended({ actor }) }, actor),
                on_behalf_of && h("small", {}, `for ${on_behalf_of}`),
              ],
            })
          : empty("No record matches", "Try a longer time, or fewer filters."),
        pager(next_cursor),
      ],
    ),
  ];
}
