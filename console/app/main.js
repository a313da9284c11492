// Starts the console: finds out who is there, and then shows the screens.

import { params } from "./address.js";
import { identify, onExpiry, Refusal, settings } from "./api.js";
import { fill, h } from "./dom.js";
import { CALLBACK, finishSignIn } from "./oidc.js";
import * as session from "./session.js";
import { showShell } from "./shell.js";
import { signInAgain, signInPage } from "./sign-in.js";
import { failure, loading } from "./states.js";

const linkedToken = () => new URLSearchParams(location.hash.slice(1)).get("token");

/** @param {HTMLElement} content */
const showAlone = (content) =>
  fill(document.body, h("main", { class: "gate card stack" }, h("h1", {}, "Juju access"), content));

async function start() {
  const linked = linkedToken();
  history.replaceState(null, "", location.pathname + location.search);
  showAlone(loading("Loading…"));
  const config = await settings();
  let [token, refusal] = [session.token(), /** @type {unknown} */ (null)];
  // Anywhere but in the demo, a link could sign its reader in as somebody else.
  if (linked && config.demo) token = linked;
  if (location.pathname === CALLBACK) {
    token = await finishSignIn(params()).catch((error) => ((refusal = error), null));
  }
  try {
    if (token) session.begin(token, await identify(token));
  } catch (error) {
    if (!(error instanceof Refusal && [401, 403].includes(error.status))) throw error;
    [token, refusal] = [null, error];
    session.end();
  }
  if (!token) await signInPage(config, refusal);
  onExpiry(() => signInAgain(config));
  showShell();
}

// A link that differs only in its fragment loads no page by itself.
addEventListener("popstate", (event) => {
  if (!linkedToken()) return;
  event.stopImmediatePropagation();
  location.reload();
});
start().catch((error) => showAlone(failure(error, () => location.reload())));
