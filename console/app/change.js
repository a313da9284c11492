// The one way that anything is changed: fill in, see the plan, consent, send, and follow until Juju has it.

import { get, Refusal, send } from "./api.js";
import { fill, h, openDialog } from "./dom.js";
import { field, values } from "./forms.js";
import { button } from "./layout.js";
import { move, parseGrant, parseTarget } from "./names.js";
import { refresh } from "./region.js";
import { failure, loading, warnings } from "./states.js";

/** @import { Call } from "./api.js" */
/** @import { Content } from "./dom.js" */
/** @typedef {Api.Effects & Partial<Api.GrantList> & {id?: string, pending?: unknown, entitlement?: string}} Result */
/**
 * @typedef {object} Change
 * @property {string} title
 * @property {string} verb What the button that sends it says.
 * @property {boolean} [removes]
 * @property {Content} [fields] What must be filled in before there is a plan.
 * @property {boolean} [takesReason] Whether an optional reason is asked for beside the plan.
 * @property {(input: Params) => Call} call
 * @property {(input: Params, plan: Result) => Content} summary What will happen, in a sentence.
 * @property {(result: Result) => string} [done]
 */

/** By the code of the refusal that asks for it, which is also that of the warning that tells the harm. @type {Record<string, {parameter: string, consent: string}>} */
const CONSENTS = {
  lockout: {
    parameter: "allow_lockout",
    consent: "Leave the model with no admin",
  },
  "relations-in-use": {
    parameter: "allow_suspend",
    consent: "Suspend those relations",
  },
};

/** @param {Result} result */
function effects({ changes, warnings: notices }) {
  const lines = changes.map(({ id, before, after }) => {
    const { user, targetId } = parseGrant(id);
    return h(
      "li",
      {},
      h("span", {}, h("strong", {}, user), ` on ${parseTarget(targetId).spelling}`),
      move(before, after),
    );
  });
  return [lines.length > 0 && h("ul", { class: "changes" }, lines), warnings(notices)];
}

/**
 * How a change that was accepted stands now.
 * @param {Result} result
 * @returns {Promise<{waiting: boolean, notes: string[], outcome: Partial<Result>}>}
 */
async function progress(result) {
  if (result.entitlement) {
    const { pending, state, outcome } = await get("/v1/requests/{id}", { id: result.id });
    return { waiting: pending, notes: state === "failed" && outcome ? [outcome] : [], outcome: { state } };
  }
  const ids = result.grants?.filter(({ pending }) => pending).map(({ id }) => id) ?? [result.id];
  /** @param {unknown} error A grant of which nothing is left is not found. */
  function gone(error) {
    if (error instanceof Refusal && error.status === 404) return null;
    throw error;
  }
  const grants = await Promise.all(ids.map((id) => get("/v1/grants/{id}", { id }).catch(gone)));
  const notes = grants.flatMap((grant, index) =>
    grant?.pending
      ? (grant.pending.last_error ?? [])
      : `${parseGrant(ids[index] ?? "").user} now has ${grant?.live_access ?? "no access"}.`,
  );
  return { waiting: grants.some((grant) => grant?.pending), notes, outcome: {} };
}

/** @param {Change} change */
export function propose(change) {
  const inputs = h("div", { class: "stack" }, change.fields);
  const reason = change.takesReason && field("Reason (optional)", h("input", { name: "reason", maxlength: "1024" }));
  const stage = h("div", { class: "stack", tabindex: "-1" });
  const footer = h("div", { class: "actions" });
  const form = h("form", { class: "stack" }, inputs, stage, footer);
  const dialog = openDialog(change.title, form);
  /** @type {Query} */
  let consents = {};
  /** What submitting does. It is taken as it is used, so a double click sends one request. @type {(() => unknown) | null} */
  let next = null;

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const step = next;
    next = null;
    step?.();
  });
  // The second half of a double click must not land on the button of the step that follows.
  dialog.addEventListener(
    "click",
    (event) => {
      if (event.detail < 2 || !(event.target instanceof HTMLButtonElement)) return;
      event.preventDefault();
      event.stopPropagation();
    },
    true,
  );
  dialog.addEventListener("close", refresh);

  /** @param {Content} content @param {Content} buttons @param {(() => unknown) | null} step */
  function show(content, buttons, step = null) {
    fill(stage, content);
    fill(footer, buttons);
    next = step;
    stage.focus();
  }
  /** @param {string} label */
  const leave = (label) => button(label, () => dialog.close());
  const back = () => (change.fields ? button("Back", () => edit()) : leave("Cancel"));

  /** @param {boolean} dry_run */
  async function call(dry_run) {
    const { query, ...rest } = change.call(values(form));
    const response = await send({ ...rest, query: { ...query, ...consents, dry_run } });
    return { accepted: response.status === 202, result: /** @type {Result} */ (await response.json()) };
  }

  /** @param {unknown} [error] */
  function edit(error) {
    consents = {};
    inputs.hidden = false;
    show(error ? failure(error) : null, [leave("Cancel"), h("button", { class: "primary" }, "Show the plan")], plan);
    if (!error) inputs.querySelector(/** @type {"input"} */ ("input, select"))?.focus();
  }

  /** @param {unknown} error */
  function refused(error) {
    const needed = error instanceof Refusal ? CONSENTS[error.problem.code ?? ""] : null;
    if (needed && !consents[needed.parameter]) {
      // Only a dry run follows, and its plan asks for the consent.
      consents[needed.parameter] = true;
      plan();
    } else if (change.fields) edit(error);
    else show(failure(error), [leave("Cancel"), h("button", {}, "Try again")], plan);
  }

  async function plan() {
    show(loading("Working out the plan…"), leave("Cancel"));
    try {
      const { result } = await call(true);
      const asked = Object.entries(CONSENTS)
        .filter(([, { parameter }]) => consents[parameter])
        .map(([harm, { consent }]) =>
          h(
            "div",
            { class: "notice bad" },
            result.warnings.map(({ code, detail }) => code === harm && h("p", {}, detail)),
            h("label", { class: "check" }, h("input", { type: "checkbox", required: true }), consent),
          ),
        );
      const others = result.warnings.filter(({ code }) => !consents[CONSENTS[code]?.parameter]);
      inputs.hidden = true;
      show(
        [
          h("p", {}, change.summary(values(form), result)),
          h("h3", {}, "Plan"),
          result.changes.length === 0 && h("p", { class: "muted" }, "No level in Juju changes now."),
          effects({ ...result, warnings: others }),
          asked,
          reason,
        ],
        [back(), h("button", { class: change.removes ? "danger" : "primary" }, change.verb)],
        apply,
      );
    } catch (error) {
      refused(error);
    }
  }

  async function apply() {
    const answer = call(false);
    show(loading("Sending…"), null);
    try {
      const { accepted, result } = await answer;
      if (accepted) await follow(result);
      else finish(result, []);
    } catch (error) {
      refused(error);
    }
    if (!dialog.open) refresh();
  }

  /** @param {Result} result */
  async function follow(result) {
    const cause = h("div", { role: "status" });
    const about = h("p", { class: "muted" }, "The gateway keeps trying, even if you close this.");
    show([loading("Accepted. Waiting for Juju…"), about, cause, effects(result)], leave("Close"));
    for (let pause = 500; dialog.open; pause = Math.min(pause * 1.5, 5000)) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      try {
        const { waiting, notes, outcome } = await progress(result);
        if (!waiting) return finish({ ...result, ...outcome }, notes);
        fill(cause, warnings(notes.map((detail) => ({ detail }))));
      } catch (error) {
        fill(cause, failure(error));
      }
    }
  }

  /** @param {Result} result @param {string[]} notes */
  function finish(result, notes) {
    const words = change.done?.(result) ?? "Done.";
    const tone = result.state === "failed" ? "bad" : "good";
    show(
      [
        h("p", { class: `notice ${tone}`, role: "status" }, words),
        notes.map((note) => h("p", {}, note)),
        effects(result),
      ],
      leave("Close"),
    );
  }

  if (change.fields) edit();
  else plan();
}
