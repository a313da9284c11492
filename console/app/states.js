// What a part of a screen shows while it loads, when it is empty and when it fails.

import { Refusal } from "./api.js";
import { h } from "./dom.js";

/** @import { Content } from "./dom.js" */

/** @param {string} text */
export const loading = (text) => h("p", { class: "loading", role: "status" }, text);

/** @param {string} title @param {Content} advice */
export const empty = (title, advice) => h("div", { class: "empty card" }, h("strong", {}, title), h("p", {}, advice));

/** @param {unknown} error @param {() => unknown} [retry] */
export function failure(error, retry) {
  const { errors = [], candidates = [], request_id } = error instanceof Refusal ? error.problem : {};
  const message = error instanceof Error ? error.message : String(error);
  const details = [...errors.map(({ detail }) => detail), ...candidates].filter((detail) => !message.includes(detail));
  return h(
    "div",
    { class: "notice bad", role: "alert" },
    h("p", {}, message),
    details.map((detail) => h("p", {}, detail)),
    request_id && h("small", {}, `Request ${request_id}`),
    retry && h("button", { type: "button", click: retry }, "Try again"),
  );
}

/** @param {{detail: string}[]} notices */
export function warnings(notices) {
  const details = [...new Set(notices.map(({ detail }) => detail))];
  return (
    details.length > 0 &&
    h(
      "div",
      { class: "notice warn" },
      details.map((detail) => h("p", {}, detail)),
    )
  );
}
