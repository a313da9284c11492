// Labelled fields, and filters that live in the address.

import { amended, go, params } from "./address.js";
import { fill, h } from "./dom.js";
import { toLocalInput } from "./time.js";

/** @import { Content } from "./dom.js" */

let serial = 0;

/** @param {string} label @param {HTMLElement} control @param {string | false | null} [hint] */
export function field(label, control, hint) {
  control.id ||= `field-${++serial}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/** Keeps the choice if it is still offered. @param {HTMLSelectElement | HTMLDataListElement} list @param {(string | string[])[]} choices Values, or values with labels. */
export function offer(list, choices) {
  const chosen = list instanceof HTMLSelectElement && list.value;
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, choice] : choice));
  fill(
    list,
    pairs.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** @param {string} name @param {(string | string[])[]} choices @param {string} [value] */
export function select(name, choices, value) {
  const control = h("select", { name });
  offer(control, choices);
  if (value) control.value = value;
  return control;
}

/** Runs once typing pauses. @param {HTMLInputElement} input @param {() => unknown} act */
export function afterTyping(input, act) {
  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = window.setTimeout(() => input.isConnected && act(), 200);
  });
}

/** Suggestions are a help only, so a failure to find them is not shown. @param {HTMLInputElement} input @param {(text: string) => Promise<string[]>} find */
export function suggestions(input, find) {
  const list = h("datalist", { id: `suggestions-${++serial}` });
  input.setAttribute("list", list.id);
  afterTyping(input, async () => {
    const text = input.value;
    const found = await find(text).catch(() => []);
    if (text === input.value) offer(list, found);
  });
  return list;
}

/** @param {HTMLFormElement} form @returns {Params} */
export const values = (form) =>
  Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));

/** @param {string} label @param {string} name @param {string[] | "text" | "time"} type A list is of choices. */
export function filter(label, name, type) {
  const value = params()[name] ?? "";
  const local = type === "time" && (value ? toLocalInput(value) : "");
  const control = Array.isArray(type)
    ? select(name, [["", "Any"], ...new Set([...type, value].filter(Boolean))], value)
    : // A pasted address may hold a duration, such as `7d`, which only a text field can show.
      h(
        "input",
        local || (type === "time" && !value)
          ? { name, type: "datetime-local", step: "1", value: local }
          : { name, value, autocapitalize: "off" },
      );
  control.id = `filter-${name}`;
  return field(label, control);
}

/** Nothing applies until it is submitted, since each arrow key changes a select. @param {Content[]} fields */
export function filters(...fields) {
  const form = h(
    "form",
    { class: "filters", "aria-label": "Filters" },
    ...fields,
    h("button", { id: "filter-apply" }, "Apply"),
  );
  const shown = values(form);
  const names = Object.keys(shown);
  if (names.some((name) => params()[name])) {
    form.append(h("a", { href: amended(Object.fromEntries(names.map((name) => [name, null]))) }, "Clear filters"));
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const chosen = values(form);
    for (const { name, value, type } of form.querySelectorAll("input")) {
      if (type !== "datetime-local" || !value) continue;
      // The field has no milliseconds, and cannot tell apart the two hours that end daylight saving.
      chosen[name] = value === shown[name] ? params()[name] : new Date(value).toISOString();
    }
    go(amended(chosen));
  });
  return form;
}
