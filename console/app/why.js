// Says in words how someone came to have access.

import { address } from "./address.js";
import { h } from "./dom.js";
import { groupLink, isEntitlement, level, parseTarget, quote, setLink } from "./names.js";
import { me } from "./session.js";
import { moment, timeLeft } from "./time.js";

/** @typedef {Partial<Api.Way> & {source: string, access: string}} Way */

/** @param {Way} way */
function claimed({ manager, set, group }) {
  if (!manager) return ["Granted through the gateway"];
  if (isEntitlement(manager))
    return ["Granted on ", setLink(manager, set ?? ""), `, under ${manager.replace("entitlement:", "")}`];
  if (group) return ["In the group ", groupLink(group), ", through ", `${manager}'s set `, setLink(manager, set ?? "")];
  return set === "default"
    ? [`Granted by ${manager}`]
    : [`Granted by ${manager}, in the set `, setLink(manager, set ?? "")];
}

/** @param {Way} way @param {{user: string, target_id: string}} row */
function source(way, { user, target_id }) {
  const { controller, owner, model } = parseTarget(target_id);
  /** A narrowed token may see the row, but be refused what it inherits from. @param {string} text @param {Query} query */
  const link = (text, query) =>
    (query.user ? me().users : me().targets) ? text : h("a", { href: address("access", query) }, text);
  switch (way.source) {
    case "claim":
      return claimed(way);
    case "outside":
      return [user === owner ? "Owns the model" : "Given in Juju, outside the gateway"];
    case "superuser":
      if (way.controller) return [`Administers ${way.controller}, a controller behind JAAS`];
      return ["Superuser of ", link(controller, { target_id: `controller~${controller}` })];
    case "model-admin":
      return [
        "Admin of its model, ",
        link(`${owner}/${model}`, { target_id: `model~${controller}~${owner}~${model}` }),
      ];
    case "everyone":
      return ["Given to ", link("everyone@external", { user: "everyone@external" })];
    case "jaas-group":
      return [`In the JAAS group ${way.group ?? ""}`];
    case "jaas-role":
      return [`Has the JAAS role ${way.role ?? ""}`];
    default:
      return [way.source];
  }
}

/** @param {Way} way */
function qualifier({ through, ending }) {
  if (ending) return ". The claim has ended, and Juju has yet to follow";
  return through && (through === "superuser" ? ", which is a superuser" : ", which is an admin of the model");
}

/** @param {{user: string, target_id: string, via: Way[]}} row */
export function why(row) {
  const several = row.via.length > 1;
  const lines = row.via.map((way) =>
    h(
      "li",
      {},
      several && [level(way.access), " "],
      source(way, row),
      qualifier(way),
      several && way.expires_at && [", until ", moment(way.expires_at)],
      quote(way.reason),
    ),
  );
  return h("ul", { class: "why" }, lines);
}

/** @param {Api.Grant} grant */
export const whyClaimed = (grant) =>
  why({
    ...grant,
    via: grant.claims.map((claim) => ({ ...claim, group: claim.via.group ?? undefined, source: "claim" })),
  });

/** The level lasts until the last way that gives it ends. @param {Api.Access} row */
export function until({ access, via, until }) {
  if (until) return moment(until);
  const ways = via.filter((way) => way.access === access);
  const ends = ways.filter(({ ending }) => !ending).map((way) => way.expires_at ?? "");
  if (ways.length > 0 && ends.length === 0) return "Ending";
  if (ends.length === 0 || ends.includes("")) return h("span", { class: "muted" }, "No end");
  const last = ends.reduce((one, other) => (Date.parse(one) > Date.parse(other) ? one : other));
  return [timeLeft(last), h("small", {}, moment(last))];
}
