// How targets, users, levels and states are spelled and linked.

import { address } from "./address.js";
import { h } from "./dom.js";
import { hasRole } from "./session.js";

/** Each kind's levels, from the lowest. @type {Record<string, string[]>} */
export const LEVELS = {
  model: ["read", "write", "admin"],
  offer: ["read", "consume", "admin"],
  cloud: ["add-model", "admin"],
  controller: ["login", "superuser"],
};

/** @type {Record<string, string>} */
const TONES = {
  granted: "good",
  in_sync: "good",
  waiting: "warn",
  pending: "warn",
  drifted: "warn",
  unverified: "warn",
  upgrading: "warn",
  frozen: "warn",
  denied: "bad",
  failed: "bad",
  abandoned: "bad",
  target_gone: "bad",
  unavailable: "bad",
  unauthorized: "bad",
  unsupported: "bad",
  offboarded: "bad",
};

/** @param {string} id A target's ID, or a pattern. */
export function parseTarget(id) {
  const [kind, controller, first, model, offer] = id.split("~");
  const name = [first, model && `/${model}`, offer && `.${offer}`].filter(Boolean).join("");
  const owner = model ? first : null;
  return {
    kind,
    controller,
    owner,
    model,
    name: name || controller,
    spelling: name ? `${controller}:${name}` : controller,
  };
}

/** @param {string} id */
export function parseGrant(id) {
  const cut = id.lastIndexOf("~");
  return { targetId: id.slice(0, cut), user: id.slice(cut + 1) };
}

/** A link, for those who may read what it leads to. @param {string} text @param {string} to */
const readerLink = (text, to) => (hasRole("reader") ? h("a", { href: to }, text) : h("strong", {}, text));

/** @param {string} user */
export const userLink = (user) => readerLink(user, address("access", { user }));

/** @param {string} id */
export const targetLink = (id) => readerLink(parseTarget(id).spelling, address("access", { target_id: id }));

/** @param {string} id */
export const targetWithKind = (id) => [targetLink(id), h("small", {}, parseTarget(id).kind)];

/** @param {string} name */
export const groupLink = (name) => readerLink(name, address("group", { name }));

/** @param {string} manager */
export const isEntitlement = (manager) => manager.startsWith("entitlement:");

/** An entitlement's set is a request. @param {string} manager @param {string} name */
export const setLink = (manager, name) =>
  isEntitlement(manager)
    ? h("a", { href: address("request", { id: name }) }, "request")
    : readerLink(name, address("set", { manager, name }));

/** From 1 to 3, by how much the level lets someone do. @param {string} access */
export function rank(access) {
  if (["admin", "superuser"].includes(access)) return 3;
  return ["write", "consume", "add-model"].includes(access) ? 2 : 1;
}

/** @param {string | null | undefined} access */
export const level = (access) =>
  h("span", { class: `tag ${access ? `rank-${rank(access)}` : ""}` }, access ?? "no access");

/** @param {string | null | undefined} before @param {string | null | undefined} after */
export const move = (before, after) =>
  h("span", { class: "move" }, level(before), h("span", { role: "img", "aria-label": "to" }, " → "), level(after));

/** @param {string} name */
export const state = (name) => h("span", { class: `state ${TONES[name] ?? ""}` }, name.replaceAll("_", " "));

/** @param {string | null | undefined} reason */
export const quote = (reason) => (reason ? h("q", {}, reason) : null);
