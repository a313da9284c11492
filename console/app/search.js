// One box that finds users and targets, on the server, as you type.

import { address, amended, params } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { afterTyping } from "./forms.js";
import { state } from "./names.js";
import { empty, region, warnings } from "./states.js";

const SHOWN = 8;

/** @param {string} search */
function matches(search) {
  const query = { search, limit: SHOWN };
  return region(
    "matches",
    () => Promise.all([get("/v1/users", query), get("/v1/targets", query)]),
    ([users, targets]) => {
      const links = [
        ...users.items.map(({ user, blocked }) =>
          h("a", { href: address("access", { user }) }, user, blocked ? state("offboarded") : h("small", {}, "user")),
        ),
        ...targets.items.map(({ id, target, kind }) =>
          h("a", { href: address("access", { target_id: id }) }, target, h("small", {}, kind)),
        ),
      ];
      return [
        links.length
          ? h(
              "ul",
              { class: "matches card", "aria-label": "Matches" },
              links.map((link) => h("li", {}, link)),
            )
          : empty("No user or target matches", "Try a shorter part of the name."),
        (users.next_cursor || targets.next_cursor) && h("small", {}, "There are more. Keep typing to narrow them."),
        warnings(targets.incomplete),
      ];
    },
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
