// A group or a set, as a claim names it. The API gives each whole, so long lists are cut into pages here.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { heading, PAGE_SIZE, pagedAt, pager, section, table } from "./layout.js";
import { groupLink, level, parseGrant, quote, state, targetLink, userLink } from "./names.js";
import { region } from "./region.js";
import { empty } from "./states.js";
import { moment } from "./time.js";

/** @import { Content, Leaf } from "./dom.js" */

/**
 * @template Row
 * @param {Row[]} rows @param {Params} params @param {string} name @param {Record<string, (row: Row) => Content>} columns
 */
function paged(rows, params, name, columns) {
  const start = Number(params[name]) || 0;
  const end = start + PAGE_SIZE;
  return [pagedAt(name, table(rows.slice(start, end), columns)), pager(end < rows.length ? String(end) : null, name)];
}

/** @param {{expires_at?: string | null}} holder */
const ends = ({ expires_at }) => (expires_at ? moment(expires_at) : h("span", { class: "muted" }, "No end"));

/** Those past the first page are drawn only when they are asked for. @param {string[]} names @param {(name: string) => Leaf | Leaf[]} draw */
function some(names, draw) {
  /** @param {string} name */
  const line = (name) => h("p", {}, draw(name));
  const rest = h("div");
  const toggle = () => fill(rest, names.slice(PAGE_SIZE).map(line));
  return [
    ...names.slice(0, PAGE_SIZE).map(line),
    names.length > PAGE_SIZE && h("details", { toggle }, h("summary", {}, `${names.length - PAGE_SIZE} more`), rest),
  ];
}

/** @param {Params} params */
export const groupScreen = (params) => [
  heading(`Group ${params.name ?? ""}`, "Its members get whatever a set gives the group."),
  region(
    "the group",
    () => get("/v1/groups/{group}", { group: params.name }),
    ({ members, source }) => [
      members.length
        ? paged(members, params, "members", { Member: ({ user }) => userLink(user), Until: ends })
        : empty("No members", "The group gives nobody access."),
      h(
        "small",
        {},
        source === "scim" ? "A company directory keeps this group." : "The gateway's admins keep this group.",
      ),
    ],
  ),
];

/** @param {Params} params */
export const setScreen = (params) => [
  heading(`Set ${params.name ?? ""}`, params.manager && `Managed by ${params.manager}.`),
  region(
    "the set",
    () => get("/v1/sets/{set}", { set: params.name, manager: params.manager }),
    (set) => [
      h(
        "p",
        {},
        state(set.frozen ? "frozen" : set.state),
        `, with ${set.claims} claim${set.claims === 1 ? "" : "s"}. `,
        set.declared &&
          "The gateway keeps this document true as groups and targets change. To change the access, change the document or the group.",
      ),
      paged(set.bindings, params, "bindings", {
        Who: ({ groups = [], users = [] }) => [
          some(groups, (name) => ["group ", groupLink(name)]),
          some(users, userLink),
        ],
        Level: ({ access }) => level(access),
        Targets: ({ targets }) =>
          some(targets, (id) => (id.includes("*") || !id.includes("~") ? h("code", {}, id) : targetLink(id))),
        Reason: ({ reason }) => quote(reason),
        Until: ends,
      }),
      set.drifted.length > 0 &&
        section(
          "Not as declared",
          paged(set.drifted, params, "drifted", {
            Who: ({ id }) => userLink(parseGrant(id).user),
            Target: ({ id }) => targetLink(parseGrant(id).targetId),
            State: (grant) => state(grant.state),
          }),
        ),
      set.skipped.length > 0 &&
        section(
          "Skipped",
          paged(set.skipped, params, "skipped", { What: ({ id }) => h("code", {}, id), Why: ({ detail }) => detail }),
        ),
    ],
  ),
];
