// The one way that anything is changed: fill in, see the plan, consent, send, and follow until Juju has it.

import { Refusal, send } from "./api.js";
import { fill, h, openDialog, showDialog } from "./dom.js";
import { field, values } from "./forms.js";
import { button } from "./layout.js";
import { causes, effects, grantVerdict, isWaiting, progress, verdict } from "./outcome.js";
import { refresh } from "./region.js";
import { failure, loading } from "./states.js";

/** @import { Call } from "./api.js" */
/** @import { Content } from "./dom.js" */
/** @import { Result } from "./outcome.js" */
/**
 * @template {Result} Answer
 * @typedef {object} Change
 * @property {string} title
 * @property {string} verb What the button that sends it says.
 * @property {boolean} [removes]
 * @property {Content} [fields] What must be filled in before there is a plan.
 * @property {"optional" | "required"} [reason] It is asked for beside the plan.
 * @property {(input: Params) => Call} call
 * @property {() => Promise<Call["headers"]>} [check] Runs before the plan and before the send, and gives their conditions.
 * @property {(input: Params, plan: Answer) => Content | Promise<Content>} summary What will happen, in a sentence.
 * @property {(grant: Api.Grant, input: Params) => boolean} [isMet] Whether a grant has what the change was to give it.
 * @property {(result: Answer, status: number) => HTMLElement} [done] In place of the verdict on its grants.
 */

/** Why a change is not to be sent. A `check` or a `summary` throws it. */
export class Obstacle extends Error {
  /** @param {Content} content */
  constructor(content) {
    super();
    this.content = content;
  }
}

export const STALE = "The claim has changed since this screen was read, so nothing was done. Close this to see it now.";

/** The refusals that trying again at once would not mend, by their codes. @type {Record<string, string>} */
const OBSTACLES = {
  "precondition-failed": STALE,
  "not-stuck":
    "This change is not stuck. It can be abandoned once it has been pending for longer than the setting juju.settle, which is 10 minutes by default.",
};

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

/** @template {Result} Answer @param {Change<Answer>} change */
export function propose(change) {
  const inputs = h("div", { class: "stack" }, change.fields);
  const reason = h("input", { required: change.reason === "required", maxlength: "1024" });
  const stage = h("div", { class: "stack", tabindex: "-1" });
  const footer = h("div", { class: "actions" });
  const form = h("form", { class: "stack" }, inputs, stage, footer);
  const dialog = openDialog(change.title, form);
  /** What was filled in. It is taken once, so that what is sent is what was planned. @type {Params} */
  let input = {};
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
  const back = () => button("Back", () => edit());

  /** @param {Query} more */
  async function call(more) {
    const { query, ...rest } = change.call(input);
    const headers = await change.check?.();
    const response = await send({ headers, ...rest, query: { ...query, ...consents, ...more } });
    return { status: response.status, result: /** @type {Answer} */ (await response.json()) };
  }

  /** @param {unknown} [error] */
  function edit(error) {
    consents = {};
    inputs.hidden = false;
    show(error ? failure(error) : null, [leave("Cancel"), h("button", { class: "primary" }, "Show the plan")], () => {
      input = values(form);
      inputs.hidden = true;
      plan();
    });
    if (!error) inputs.querySelector(/** @type {"input"} */ ("input, select"))?.focus();
  }

  /** @param {unknown} error */
  function refused(error) {
    const code = (error instanceof Refusal && error.problem.code) || "";
    const [needed, obstacle] = [CONSENTS[code], error instanceof Obstacle ? error.content : OBSTACLES[code]];
    if (needed && !consents[needed.parameter]) {
      // Only a dry run follows, and its plan asks for the consent.
      consents[needed.parameter] = true;
      plan();
    } else if (obstacle) show(verdict("warn", obstacle), [!!change.fields && back(), leave("Close")]);
    else if (change.fields) edit(error);
    else show(failure(error), [leave("Cancel"), h("button", {}, "Try again")], plan);
  }

  async function plan() {
    show(loading("Working out the plan…"), leave("Cancel"));
    try {
      // A dry run stores no reason, but is refused without one that is required.
      const { result } = await call({ dry_run: true, reason: reason.required && "A plan" });
      const summary = await change.summary(input, result);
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
      show(
        [
          h("p", {}, summary),
          h("h3", {}, "Plan"),
          result.changes.length === 0 && h("p", { class: "muted" }, "No level in Juju changes now."),
          effects({ ...result, warnings: others }),
          asked,
          change.reason && field(reason.required ? "Reason" : "Reason (optional)", reason),
        ],
        [
          change.fields ? back() : leave("Cancel"),
          h("button", { class: change.removes ? "danger" : "primary" }, change.verb),
        ],
        apply,
      );
    } catch (error) {
      refused(error);
    }
  }

  async function apply() {
    show(loading("Sending…"), null);
    try {
      // Escape or Back closes the dialog but cannot call the change off, so its outcome is still owed.
      const { status, result } = await call({ reason: reason.value.trim() }).finally(() => showDialog(dialog));
      const settled = status === 202 ? await follow(result) : result;
      if (!dialog.open) return;
      const { isMet, done } = change;
      const words = done?.(settled, status) ?? grantVerdict(result, settled, isMet && ((grant) => isMet(grant, input)));
      show([words, effects(result)], leave("Close"));
    } catch (error) {
      refused(error);
    }
  }

  /** Until it settles or the dialog is closed. @param {Answer} result */
  async function follow(result) {
    const cause = h("div", { role: "status" }, causes(result));
    const about = h("p", { class: "muted" }, "The gateway keeps trying, even if you close this.");
    show([loading("Accepted. Waiting for Juju…"), about, cause, effects(result)], leave("Close"));
    for (let pause = 500; dialog.open && isWaiting(result); pause = Math.min(pause * 1.5, 5000)) {
      await new Promise((resolve) => setTimeout(resolve, pause));
      try {
        result = /** @type {Answer} */ (await progress(result));
        fill(cause, causes(result));
      } catch (error) {
        fill(cause, failure(error));
      }
    }
    return result;
  }

  if (change.fields) edit();
  else plan();
}
