// Asks for a sign-in: on a page at first, and over the current view once a token has expired.

import { identify } from "./api.js";
import { fill, h, openDialog } from "./dom.js";
import { field } from "./forms.js";
import { signInBeside, signInHere } from "./oidc.js";
import * as session from "./session.js";
import { failure } from "./states.js";

/**
 * @param {Settings} settings
 * @param {(issuer: Issuer) => Promise<string | void>} throughIssuer
 * @param {(token: string, caller: Api.Me) => void} done
 * @param {unknown} [error] Why the last try failed.
 */
function choices({ demo, issuers }, throughIssuer, done, error) {
  const outcome = h("div", {}, error ? failure(error) : null);
  /** @param {() => Promise<string | void>} obtain */
  async function signIn(obtain) {
    fill(outcome);
    try {
      const token = await obtain();
      if (token) done(token, await identify(token));
    } catch (error) {
      fill(outcome, failure(error));
    }
  }
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    signIn(async () => input.value.trim().replace(/^Bearer /i, ""));
  }
  const hint = demo ? "Or open one of the links that the demo printed." : "It is kept only until you close this tab.";
  return [
    ...issuers.map((issuer) =>
      h(
        "button",
        { class: "primary", click: () => signIn(() => throughIssuer(issuer)) },
        `Sign in with ${issuer.name}`,
      ),
    ),
    h(
      "form",
      { class: "stack", submit },
      field("Token", input, hint),
      h("button", { class: issuers.length ? "" : "primary" }, "Use this token"),
    ),
    outcome,
  ];
}

/** @param {Settings} settings @param {unknown} error @returns {Promise<void>} */
export function signInPage(settings, error) {
  document.title = "Sign in · Juju access";
  return new Promise((resolve) => {
    const ways = choices(settings, signInHere, (token, caller) => resolve(session.begin(token, caller)), error);
    const logo = h("img", { src: "/console/assets/icon.svg", alt: "", width: "40", height: "40" });
    const about = h("p", { class: "muted" }, "See who has access to Juju and why, ask for it, and approve it.");
    fill(document.body, h("main", { class: "gate card stack" }, logo, h("h1", {}, "Sign in"), about, ways));
  });
}

/** @type {Promise<void> | null} */
let renewal = null;

/** All calls that find the token expired wait for one dialog. @param {Settings} settings */
export function signInAgain(settings) {
  renewal ??= new Promise((resolve, reject) => {
    const ways = choices(settings, signInBeside, (token, caller) => {
      const samePerson = caller.actor === session.me().actor;
      session.begin(token, caller);
      // What one person began must not be sent in another's name.
      if (!samePerson) return location.reload();
      resolve();
      dialog.close();
    });
    const about = h("p", { class: "muted" }, "Sign in again to carry on. Your place and what you typed are kept.");
    const dialog = openDialog("Your sign-in has expired", h("div", { class: "stack" }, about, ways));
    dialog.addEventListener("close", () => {
      renewal = null;
      reject(new Error("Your sign-in has expired. Try again to renew it."));
    });
  });
  return renewal;
}
