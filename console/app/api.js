// Calls the public API with the viewer's token.

import { queryString } from "./address.js";
import { token } from "./session.js";

/** @typedef {{method?: string, path: string, query?: Query, body?: unknown, headers?: Record<string, string>}} Call */

export class Refusal extends Error {
  /** @param {number} status 0 if there was no answer. @param {Partial<Api.Problem>} problem */
  constructor(status, problem) {
    super(problem.detail ?? `The gateway answered with status ${status}.`);
    this.status = status;
    this.problem = problem;
  }
}

/** @type {() => Promise<void>} */
let renew = () => Promise.reject(new Error("Your sign-in has expired."));

/** @param {() => Promise<void>} signIn Runs when the token is refused. The call is then repeated. */
export function onExpiry(signIn) {
  renew = signIn;
}

/** Escapes each value as one segment. @param {TemplateStringsArray} parts @param {string[]} values */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** @param {Call} call @param {string | null} bearer */
async function attempt({ method = "GET", path, query = {}, body, headers }, bearer) {
  const response = await fetch(path + queryString(query), {
    method,
    headers: {
      Accept: "application/json",
      "Content-Type": "application/json",
      ...headers,
      ...(bearer && { Authorization: `Bearer ${bearer}` }),
    },
    body: body === undefined ? null : JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Refusal(0, { detail: "The gateway did not answer. Check your connection." });
  });
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response;
}

/** @param {Call} call */
export async function send(call) {
  for (;;) {
    const bearer = token();
    try {
      return await attempt(call, bearer);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 401)) throw error;
      if (bearer === token()) await renew();
    }
  }
}

/**
 * @template {keyof Api.Reads} Route
 * @param {Route} route
 * @param {Query} query It also fills the route's `{parameters}`.
 * @returns {Promise<Api.Reads[Route]>}
 */
export async function get(route, query = {}) {
  const rest = { ...query };
  const filled = route.replace(/{(\w+)}/g, (_, name) => {
    delete rest[name];
    return encodeURIComponent(query[name] ?? "");
  });
  return (await send({ path: filled, query: rest })).json();
}

/** @param {string} bearer @returns {Promise<Api.Me>} */
export const identify = async (bearer) => (await attempt({ path: "/v1/me" }, bearer)).json();

/** @returns {Promise<Settings>} */
export const settings = async () => (await attempt({ path: "/console/config.json" }, null)).json();
