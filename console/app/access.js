// The Access screen: who has what and why, now or at a past moment.

import { address } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { filter, filters } from "./forms.js";
import { changeableClaims, grantButton, releaseButton, revokeButton } from "./grant-actions.js";
import { csvButton, heading, PAGE_SIZE, pager, table } from "./layout.js";
import { level, LEVELS, parseTarget, state, targetLink, targetWithKind, userLink } from "./names.js";
import { region } from "./region.js";
import { searchBox } from "./search.js";
import { empty, warnings } from "./states.js";
import { moment } from "./time.js";
import { timeline } from "./timeline.js";
import { until, why } from "./why.js";

/** These hold for a controller or a token at all times, so as warnings they would drown the others. */
const FOOTNOTES = ["hidden-grants", "inheritance-unknown", "not-superuser", "everyone-withheld"];

/** @param {Query} query */
async function read(query) {
  const { user, target_id, at } = query;
  // States and buttons belong to the present of one user or target.
  const acts = !at && (user || target_id);
  const [page, ledger] = await Promise.all([
    get("/v1/access", query),
    acts ? get("/v1/grants", { user, target_id, limit: 1000 }) : null,
  ]);
  const grants = ledger?.items ?? [];
  return { page, grants, claims: await changeableClaims(grants) };
}

/** @param {Awaited<ReturnType<typeof read>>} data @param {Params} params */
function draw({ page, grants, claims }, { user, target_id, kind, at }) {
  /** @param {Api.Access} row */
  function actions(row) {
    const grant = grants.find(
      (grant) => grant.user === row.user && grant.target_id === row.target_id && grant.state !== "target_gone",
    );
    return grant
      ? [...claims[grant.id].map((claim) => releaseButton(grant, claim)), revokeButton(grant)].filter(Boolean)
      : [];
  }
  const troubled = grants.filter(({ state }) => !["in_sync", "unmanaged"].includes(state));
  const trouble = troubled
    .slice(0, 3)
    .map((grant) =>
      h(
        "p",
        {},
        state(grant.state),
        ` ${grant.user} on ${grant.target}. `,
        h("a", { href: address("attention", { user, target_id }) }, "See what to do"),
      ),
    );
  const list = table(page.items, {
    Who: (!user || !!target_id) && ((row) => userLink(row.user)),
    Target: !target_id && ((row) => (kind ? targetLink : targetWithKind)(row.target_id)),
    Level: ({ access }) => level(access),
    Why: why,
    [at ? "Unchanged until" : "Until"]: until,
    Actions: page.items.some((row) => actions(row).length > 0) && actions,
  });
  return [
    trouble.length > 0 && h("div", { class: "notice warn" }, trouble),
    page.items.length
      ? list
      : empty(
          at ? "No access is known for that moment" : "No access found",
          "Check the spelling, or try fewer filters.",
        ),
    pager(page.next_cursor),
    warnings(page.warnings.filter(({ code }) => !FOOTNOTES.includes(code))),
    h(
      "small",
      {},
      "History starts ",
      moment(page.known_since),
      ". A change made by hand dates from when the gateway saw it.",
      page.warnings.map(({ code, detail }) => FOOTNOTES.includes(code) && ` ${detail}`),
    ),
  ];
}

/** @param {Params} params */
export function accessScreen(params) {
  const { user, target_id, kind, controller, access, at, cursor } = params;
  const chosen = { user, target_id, kind, controller, access };
  const target = target_id ? parseTarget(target_id) : null;
  const title = [user, target?.spelling].filter(Boolean).join(" on ");
  const about = target
    ? `Who can use this ${target.kind}, and why.`
    : user
      ? "What this user can reach, and why."
      : "Who can do what, and why.";
  const levels = LEVELS[target?.kind ?? kind ?? ""] ?? Object.values(LEVELS).flat();
  return [
    heading(
      title || "Access",
      [about, title && [" ", h("a", { href: address("audit", { user, target_id }) }, "Audit trail")]],
      csvButton("access", { ...chosen, at }),
      grantButton(user, target_id),
    ),
    h(
      "div",
      { class: "toolbar" },
      searchBox(),
      filters(
        !target && [filter("Kind", "kind", Object.keys(LEVELS)), filter("Controller", "controller", "text")],
        filter("At least", "access", levels),
        filter("As it was at", "at", "time"),
      ),
    ),
    region(
      "access",
      () => read({ ...chosen, at, cursor, limit: PAGE_SIZE }),
      (data) => draw(data, params),
    ),
    title && timeline(chosen, params),
  ];
}
