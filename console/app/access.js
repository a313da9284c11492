// The Access screen: who has what and why, now or at a past moment.

import { address } from "./address.js";
import { get } from "./api.js";
import { changeableClaims, isLive, keyOf, recorded } from "./claims.js";
import { h } from "./dom.js";
import { filter, filters } from "./forms.js";
import { grantButton, releaseButton, revokeButton } from "./grant-actions.js";
import { csvButton, heading, PAGE_SIZE, pager, table } from "./layout.js";
import { level, LEVELS, parseTarget, state, targetLink, targetWithKind, userLink } from "./names.js";
import { region } from "./region.js";
import { mayWrite } from "./rights.js";
import { searchBox } from "./search.js";
import { empty, warnings } from "./states.js";
import { moment } from "./time.js";
import { timeline } from "./timeline.js";
import { until, why } from "./why.js";

/** These hold for a controller or a token at all times, so as warnings they would drown the others. */
const FOOTNOTES = ["hidden-grants", "inheritance-unknown", "not-superuser", "everyone-withheld"];

const TROUBLES = ["pending", "drifted", "unverified", "abandoned", "target_gone"];
const TROUBLES_SHOWN = 3;

/** The grant behind a row, if the viewer could act on it. Read by row, it costs the same on any page. @param {Api.Access} row */
async function grantOf(row) {
  const isOwn = row.via.some(({ source }) => ["claim", "outside"].includes(source));
  return isOwn && mayWrite(row.target_id) ? (await recorded(row)).filter(isLive) : [];
}

/** @param {Query} query */
async function read(query) {
  const { user, target_id, kind, controller, at } = query;
  // States and buttons belong to the present of one user or target.
  const acts = !at && (user || target_id);
  const [page, ...troubles] = await Promise.all([
    get("/v1/access", query),
    ...(acts ? TROUBLES : []).map((state) =>
      get("/v1/grants", { user, target_id, kind, controller, state, limit: TROUBLES_SHOWN }),
    ),
  ]);
  const grants = acts ? (await Promise.all(page.items.map(grantOf))).flat() : [];
  return { page, grants, troubled: troubles.flatMap(({ items }) => items), claims: await changeableClaims(grants) };
}

/** @param {Awaited<ReturnType<typeof read>>} data @param {Params} params */
function draw({ page, grants, troubled, claims }, { user, target_id, kind, at }) {
  /** @param {Api.Access} row */
  function actions(row) {
    const grant = grants.find((grant) => grant.user === row.user && grant.target_id === row.target_id);
    return grant
      ? [...claims[keyOf(grant)].map((claim) => releaseButton(grant, claim)), revokeButton(grant)].filter(Boolean)
      : [];
  }
  const trouble = troubled
    .slice(0, TROUBLES_SHOWN)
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
