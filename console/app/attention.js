// The Attention screen: what is not as it should be, and what to do about it.

import { address } from "./address.js";
import { get } from "./api.js";
import { awaitedConsents, changeableClaims, keyOf } from "./claims.js";
import { h } from "./dom.js";
import { abandonButton, consentButton, releaseButton, repairButton, revokeButton } from "./grant-actions.js";
import { heading, PAGE_SIZE, pagedAt, pager, section, table } from "./layout.js";
import { level, parseTarget, setLink, state, targetWithKind, userLink } from "./names.js";
import { region } from "./region.js";
import { actsAs, mayWrite } from "./rights.js";
import { hasRole } from "./session.js";
import { empty } from "./states.js";
import { moment } from "./time.js";
import { whyClaimed } from "./why.js";

/** @import { Leaf } from "./dom.js" */
/** @import { Holder } from "./claims.js" */

/** @param {Api.Grant} grant @param {Api.Claim[]} claims */
const releases = (grant, claims) => claims.map((claim) => releaseButton(grant, claim));

/** What a writer can do about a grant that has no claim for them to change here. @param {Api.Grant} grant @param {string} mend */
function elsewhere({ claims, target_id }, mend) {
  const declared = mayWrite(target_id) && claims.find(({ manager }) => actsAs(manager));
  return declared
    ? h("small", {}, `${mend} the set `, setLink(declared.manager, declared.set), " again.")
    : h("small", {}, "This is not yours to change.");
}

/** @type {{name: string, title: string, advice: string, actions: (grant: Api.Grant, claims: Api.Claim[], releaser?: Holder) => Leaf[]}[]} */
const TROUBLES = [
  {
    name: "pending",
    title: "Pending",
    advice:
      "Juju has yet to confirm a change. Mend the cause and the gateway finishes it. If it never can, an admin can abandon it.",
    actions: (grant, _, releaser) => [releaser && consentButton(grant, releaser), abandonButton(grant)],
  },
  {
    name: "drifted",
    title: "Drifted",
    advice:
      "Juju no longer holds what is claimed, usually after a change by hand. Repair it, or release the claim if the change was meant.",
    actions: (grant, claims) => [
      repairButton(grant, claims[0]) ?? elsewhere(grant, "Apply"),
      ...releases(grant, claims),
    ],
  },
  {
    name: "unverified",
    title: "Unverified",
    advice:
      "Juju may be hiding these, as it does for a disabled user. Usually nothing is needed. If one should not exist, an admin can revoke it.",
    actions: (grant) => [revokeButton(grant)],
  },
  {
    name: "abandoned",
    title: "Abandoned",
    advice:
      "The gateway has stopped trying, and Juju may still hold the level. Once the cause is mended, an admin can revoke it.",
    actions: (grant) => [revokeButton(grant)],
  },
  {
    name: "target_gone",
    title: "Target gone",
    advice: "No controller has the target. Release its claims or, if it migrated, configure its new controller.",
    actions: (grant, claims) =>
      claims.length
        ? releases(grant, claims)
        : [grant.claims.length > 0 && elsewhere(grant, "Take the target out, and apply")],
  },
];

/** @type {Record<string, string>} */
const CONTROLLER_ADVICE = {
  unavailable: "Check that it runs, and its address and certificate. The gateway reconnects by itself.",
  upgrading: "Wait for the upgrade to finish.",
  unauthorized: "Check the password and the rights of the gateway's account.",
  unsupported: "Check its release, and that the gateway has the right kind of credentials for it.",
};

/** @param {Params} params */
async function read(params) {
  const { user, target_id } = params;
  const [controllers, pages] = await Promise.all([
    get("/v1/controllers", { limit: 1000 }),
    Promise.all(
      TROUBLES.map(({ name }) =>
        get("/v1/grants", { state: name, user, target_id, cursor: params[name], limit: PAGE_SIZE }),
      ),
    ),
  ]);
  const grants = pages.flatMap(({ items }) => items);
  const [claims, consents] = await Promise.all([changeableClaims(grants), awaitedConsents(grants)]);
  return { controllers: controllers.items, pages, claims, consents };
}

/** @param {Api.Grant} grant */
function detail(grant) {
  const { pending, claims, user, target_id } = grant;
  return [
    pending &&
      h(
        "p",
        {},
        grant.state === "abandoned" ? "Was heading for " : "Heading for ",
        level(pending.access),
        " since ",
        moment(pending.since),
        h("small", {}, pending.last_error),
      ),
    claims.length === 1 && h("p", {}, level(claims[0].access), " is claimed"),
    whyClaimed(grant),
    h("a", { href: address("audit", { user, target_id }) }, "What happened"),
  ];
}

/** @param {Awaited<ReturnType<typeof read>>} data @param {Params} params */
function draw({ controllers, pages, claims, consents }, params) {
  const down = controllers.filter(({ status }) => status !== "connected");
  const sections = TROUBLES.map(({ name, title, advice, actions }, index) => {
    const { items, next_cursor } = pages[index];
    if (items.length === 0 && !params[name]) return null;
    const list = table(items, {
      Who: ({ user }) => userLink(user),
      Target: ({ target_id }) => targetWithKind(target_id),
      "Last seen": ({ live_access, observed_at }) => [
        level(live_access),
        observed_at && h("small", {}, moment(observed_at)),
      ],
      Wanted: detail,
      Actions: hasRole("writer") && ((grant) => actions(grant, claims[keyOf(grant)], consents[keyOf(grant)])),
    });
    return pagedAt(name, section(title, h("p", { class: "muted" }, advice), list, pager(next_cursor, name)));
  }).filter(Boolean);
  if (down.length === 0 && sections.length === 0) {
    return empty(
      "Nothing needs attention",
      "Every controller is connected, and Juju held what is claimed when it was last read.",
    );
  }
  const outages = table(down, {
    Controller: ({ name }) => h("strong", {}, name),
    Status: ({ status }) => state(status),
    "What to do": ({ status, last_error }) => [CONTROLLER_ADVICE[status], h("small", {}, last_error)],
  });
  return [down.length > 0 && section("Controllers that are down", outages), sections];
}

/** @param {Params} params */
export function attentionScreen(params) {
  const only = [params.user, params.target_id && parseTarget(params.target_id).spelling].filter(Boolean).join(" on ");
  const about = only
    ? [`Only for ${only}. `, h("a", { href: address("attention") }, "Show everything")]
    : "Where Juju and the claims disagree, and what to do.";
  return [
    heading("Attention", about),
    region(
      "what needs attention",
      () => read(params),
      (data) => draw(data, params),
    ),
  ];
}
