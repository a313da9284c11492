// The parts that screens share: headings, tables, pages and the CSV button.

import { amended, params } from "./address.js";
import { send } from "./api.js";
import { fill, h } from "./dom.js";
import { failure } from "./states.js";

/** @import { Content } from "./dom.js" */

export const PAGE_SIZE = 50;

/** @param {string} title @param {Content} about @param {Content[]} actions */
export function heading(title, about, ...actions) {
  const words = h("div", {}, h("h1", { tabindex: "-1" }, title), h("p", { class: "muted" }, about));
  return h("div", { class: "heading" }, words, h("div", { class: "actions" }, ...actions));
}

/** @param {string} title @param {Content[]} content */
export const section = (title, ...content) => h("section", { class: "stack" }, h("h2", {}, title), ...content);

/** @param {string} label @param {() => unknown} click @param {string} [kind] */
export const button = (label, click, kind) => h("button", { type: "button", class: kind, click }, label);

/**
 * On a phone each row becomes a card, whose cells carry their column's name.
 * @template Row
 * @param {Row[]} rows
 * @param {Record<string, false | ((row: Row) => Content)>} columns
 */
export function table(rows, columns) {
  const shown = Object.entries(columns).flatMap(([name, cell]) => (cell ? [{ name, cell }] : []));
  /** @param {Row} row */
  const cells = (row) => shown.map(({ name, cell }) => h("td", { "data-column": name }, h("div", {}, cell(row))));
  const names = shown.map(({ name }) =>
    h("th", { scope: "col" }, h("span", { class: name === "Actions" && "unseen" }, name)),
  );
  return h(
    "table",
    { class: "card" },
    h("thead", {}, h("tr", {}, names)),
    h(
      "tbody",
      {},
      rows.map((row) => h("tr", {}, cells(row))),
    ),
  );
}

/** Marks where the pager of that name leads, for a list that is not at the top. @param {string} name @param {HTMLElement} element */
export const pagedAt = (name, element) => Object.assign(element, { id: name, tabIndex: -1 });

/** @param {string | null | undefined} next @param {string} name The parameter that holds this list's cursor. */
export function pager(next, name = "cursor") {
  const current = params();
  if (!next && !current[name]) return null;
  /** @param {string} label @param {string | null} cursor */
  const link = (label, cursor) =>
    h("a", { class: "button", href: `${amended({ ...current, [name]: cursor })}#${name}` }, label);
  return h("div", { class: "pager" }, current[name] && link("First page", null), next && link("Next page", next));
}

/** A link cannot carry the token, so the file is fetched and then saved. @param {string} list @param {Query} query */
export function csvButton(list, query) {
  const outcome = h("div");
  const control = button("Download CSV", async () => {
    control.disabled = true;
    fill(outcome);
    try {
      const answer = await send({ path: `/v1/${list}`, query, headers: { Accept: "text/csv" } });
      const file = URL.createObjectURL(await answer.blob());
      h("a", { href: file, download: `${list}.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(file), 60_000);
    } catch (error) {
      fill(outcome, failure(error));
    }
    control.disabled = false;
  });
  return h("div", {}, control, outcome);
}
