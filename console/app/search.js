// One box that finds users and targets, on the server, as you type.

import { address, amended, params } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { afterTyping } from "./forms.js";
import { state } from "./names.js";
import { region } from "./region.js";
import { warnings } from "./states.js";

const SHOWN = 8;

/** @param {string} what @param {HTMLElement[]} links @param {string | null} more */
const listed = (what, links, more) => [
  links.length
    ? h(
        "ul",
        { "aria-label": `Matching ${what}s` },
        links.map((link) => h("li", {}, link)),
      )
    : h("small", {}, `No ${what} matches.`),
  more && h("small", {}, `There are more ${what}s. Keep typing to narrow them.`),
];

/** Each kind is read by itself, so that neither waits for the other. @param {string} search */
function matches(search) {
  const query = { search, limit: SHOWN };
  /** @param {Api.Reads["/v1/users"]["items"][number]} known */
  const toUser = ({ user, blocked }) =>
    h("a", { href: address("access", { user }) }, user, blocked ? state("offboarded") : h("small", {}, "user"));
  /** @param {Api.Reads["/v1/targets"]["items"][number]} known */
  const toTarget = ({ id, target, kind }) =>
    h("a", { href: address("access", { target_id: id }) }, target, h("small", {}, kind));
  return h(
    "div",
    { class: "matches card" },
    region(
      "users",
      () => get("/v1/users", query),
      ({ items, next_cursor }) => listed("user", items.map(toUser), next_cursor),
    ),
    region(
      "targets",
      () => get("/v1/targets", query),
      ({ items, next_cursor, incomplete }) => [
        listed("target", items.map(toTarget), next_cursor),
        warnings(incomplete),
      ],
    ),
  );
}

export function searchBox() {
  const label = "Search for a user, model, offer, cloud or controller";
  const input = h("input", {
    type: "search",
    value: params().q,
    placeholder: "Search users and targets",
    "aria-label": label,
    autocomplete: "off",
    autocapitalize: "off",
  });
  const results = h("div");
  let shown = "";
  function find() {
    const text = input.value.trim();
    if (text === shown) return;
    shown = text;
    history.replaceState(null, "", amended({ ...params(), q: text }));
    fill(results, text && matches(text));
  }
  afterTyping(input, find);
  find();
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    find();
    results.querySelector("a")?.focus();
  }
  return h("form", { class: "search", role: "search", submit }, input, results);
}
