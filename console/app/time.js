// Times are local and brief. Each has the exact time as its title, and one switch shows those instead.

import { h } from "./dom.js";

const UNITS = /** @type {const} */ ([
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
]);
let showsExact = false;

/** @param {Date} date */
function brief(date) {
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(undefined, { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}

/** @param {Date} date */
function remaining(date) {
  const seconds = Math.round((date.getTime() - Date.now()) / 1000);
  const index = UNITS.findIndex(([, size]) => seconds >= size);
  if (index < 0) return "no time left";
  const [[unit, size], [nextUnit, nextSize] = UNITS[3]] = UNITS.slice(index);
  const rest = size > 60 ? Math.floor((seconds % size) / nextSize) : 0;
  return `${Math.floor(seconds / size)} ${unit}${rest ? ` ${rest} ${nextUnit}` : ""} left`;
}

/** @param {HTMLTimeElement} element */
function write(element) {
  const format = element.classList.contains("left") ? remaining : brief;
  const text = showsExact ? element.dateTime : format(new Date(element.dateTime));
  if (element.textContent !== text) element.textContent = text;
  return element;
}

/** @param {string} time RFC 3339. */
export const moment = (time) => write(h("time", { datetime: time, title: time }));

/** @param {string} time */
export const timeLeft = (time) => write(h("time", { class: "left", datetime: time, title: time }));

export const updateTimes = () => document.querySelectorAll("time").forEach(write);

/** @param {boolean} on */
export function showExactTimes(on) {
  showsExact = on;
  updateTimes();
}

/** As a `datetime-local` input takes it, or nothing if it is no time. @param {string} time */
export function toLocalInput(time) {
  const date = new Date(time);
  return isNaN(date.getTime())
    ? ""
    : new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19);
}
