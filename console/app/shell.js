// The frame around the screens, and which of them each address and role gets.

import { accessScreen } from "./access.js";
import { address, followLink, params } from "./address.js";
import { attentionScreen } from "./attention.js";
import { auditScreen } from "./audit.js";
import { fill, h } from "./dom.js";
import { button, heading } from "./layout.js";
import { drawn, poll } from "./region.js";
import { requestScreen, requestsScreen } from "./requests.js";
import { end, hasRole, me } from "./session.js";
import { groupScreen, setScreen } from "./teams.js";
import { showExactTimes, updateTimes } from "./time.js";

/** @import { Content } from "./dom.js" */

const POLL_MS = 5000;

/** @type {{name: string, role: string, draw: (params: Params) => Content[], tab?: string, under?: string, polls?: boolean}[]} */
const VIEWS = [
  { name: "access", tab: "Access", role: "reader", draw: accessScreen },
  { name: "requests", tab: "Requests", role: "requester", draw: requestsScreen, polls: true },
  { name: "attention", tab: "Attention", role: "reader", draw: attentionScreen },
  { name: "audit", tab: "Audit", role: "reader", draw: auditScreen },
  { name: "request", under: "requests", role: "requester", draw: requestScreen, polls: true },
  { name: "group", under: "access", role: "reader", draw: groupScreen },
  { name: "set", under: "access", role: "reader", draw: setScreen },
];

const currentView = () => VIEWS.find(({ name }) => address(name) === location.pathname.replace(/\/$/, ""));
const tabs = () => VIEWS.filter(({ tab, role }) => tab && hasRole(role));

/** Access opens on models, which is what most people come for, unless the token may reach none. @param {string} name */
const entrance = (name) => address(name, { kind: name === "access" && !me().targets && "model" });

function screen() {
  const [view, [home]] = [currentView(), tabs()];
  if (view && hasRole(view.role)) return view.draw(params());
  const way = home ? h("a", { href: entrance(home.name) }, `Go to ${home.tab}`) : "Sign in with another token.";
  if (view || !home) return [heading("Not open to you", [`The role ${me().role} cannot see this. `, way])];
  return [heading("No such page", ["The address may be mistyped. ", way])];
}

function signOut() {
  end();
  location.assign("/console");
}

export function showShell() {
  const nav = h("nav", { "aria-label": "Screens" });
  const main = h("main", { class: "stack" });
  const exact = h("input", { type: "checkbox" });
  exact.addEventListener("change", () => showExactTimes(exact.checked));
  const toHeading = () => main.querySelector("h1")?.focus({ preventScroll: true });
  fill(
    document.body,
    h(
      "header",
      {},
      button("Skip to the content", toHeading, "skip"),
      h(
        "span",
        { class: "brand" },
        h("img", { src: "/console/assets/icon.svg", alt: "", width: "24", height: "24" }),
        "Juju access",
      ),
      nav,
      h(
        "div",
        { class: "viewer" },
        h("span", {}, me().user ?? me().actor, " ", h("span", { class: "tag" }, me().role)),
        button("Sign out", signOut),
      ),
    ),
    main,
    h(
      "footer",
      {},
      h("label", { class: "check" }, exact, "Exact times, in UTC"),
      h("a", { href: "/docs" }, "API reference"),
    ),
  );

  function draw() {
    const [home] = tabs();
    if (home && /^\/console\/?$/.test(location.pathname)) history.replaceState(null, "", entrance(home.name));
    const view = currentView();
    fill(
      nav,
      tabs().map(({ name, tab }) =>
        h("a", { href: entrance(name), "aria-current": name === (view?.under ?? view?.name) && "page" }, tab),
      ),
    );
    fill(main, ...screen());
    document.title = `${main.querySelector("h1")?.textContent} · Juju access`;
  }
  addEventListener("popstate", async () => {
    const [{ href, hash }, focused] = [location, document.activeElement?.id];
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    // A fragment names a list, which has its place only once all above it has loaded. The page holds still until then.
    main.style.minHeight = hash && `${main.offsetHeight}px`;
    draw();
    const control = focused && document.getElementById(focused);
    if (control) control.focus({ preventScroll: !!hash });
    else toHeading();
    if (hash) await drawn();
    if (href !== location.href) return;
    main.style.minHeight = "";
    const list = hash && document.getElementById(hash.slice(1));
    if (list) list.scrollIntoView();
    else if (!control) scrollTo(0, 0);
    if (list && !control) list.focus({ preventScroll: true });
  });
  addEventListener("click", followLink);
  setInterval(updateTimes, 1000);
  setInterval(() => {
    const busy = document.hidden || document.querySelector("dialog, [role=alert]");
    if (currentView()?.polls && !busy) poll();
  }, POLL_MS);
  draw();
}
