// A part of a screen that reads its own data, and keeps the keyboard's place when that changes.

import { fill, h } from "./dom.js";
import { failure, loading } from "./states.js";

/** @import { Content } from "./dom.js" */

/** The latest read of each region that has one in flight. @type {WeakMap<Element, Promise<unknown>>} */
const reads = new WeakMap();

/** A control is known by its words and by its row's links, which outlast a change of order or state. @param {Element} control */
function identity(control) {
  const links = [...(control.closest("tr")?.querySelectorAll("a") ?? [])];
  return [control.getAttribute("href") ?? control.textContent, ...links.map(({ href }) => href)].join();
}

/** @param {HTMLElement} element @param {Content} content */
function redraw(element, content) {
  const focused = document.activeElement;
  const place = focused && element.contains(focused) && identity(focused);
  fill(element, content);
  if (!place) return;
  const controls = element.querySelectorAll(/** @type {"a"} */ ("a, button, summary"));
  ([...controls].find((control) => identity(control) === place) ?? element).focus({ preventScroll: true });
}

/**
 * It is read again at each `refresh` and `poll`, and redrawn only if the data has changed.
 * @template Data
 * @param {string} what
 * @param {() => Promise<Data>} read
 * @param {(data: Data) => Content} draw
 */
export function region(what, read, draw) {
  const element = h("div", { class: "region stack", tabindex: "-1", refresh: load });
  let shown = "";
  async function load() {
    if (!shown) redraw(element, loading(`Loading ${what}…`));
    const reading = read();
    reads.set(element, reading);
    await Promise.allSettled([reading]);
    if (reads.get(element) !== reading) return;
    reads.delete(element);
    try {
      const data = await reading;
      if (shown === JSON.stringify(data)) return;
      shown = JSON.stringify(data);
      redraw(element, draw(data));
    } catch (error) {
      shown = "";
      redraw(element, failure(error, load));
    }
  }
  load();
  return element;
}

const regions = () => [...document.querySelectorAll(".region")];

/** @param {Element} element */
const reload = (element) => element.dispatchEvent(new Event("refresh"));

/** After a change, an answer that is still on its way may be stale, so it is dropped. */
export const refresh = () => regions().forEach(reload);

/** A read in flight is left to finish, or one that is slower than the poll would never show. */
export const poll = () =>
  regions()
    .filter((element) => !reads.has(element))
    .forEach(reload);

/** Resolves once what is being read now has been drawn. */
export async function drawn() {
  await Promise.allSettled(regions().map((element) => reads.get(element)));
  await new Promise(requestAnimationFrame);
}
