// OpenID Connect's authorization code flow, with PKCE, for a public client.

export const CALLBACK = "/console/callback";
const KEY = "sign-in";
const CHANNEL = "sign-in";

/** @typedef {{issuer: Issuer, state: string, nonce: string, verifier: string, place: string}} Flow */

/** @param {Uint8Array} bytes */
const base64url = (bytes) =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
const random = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/** An ID token's audience is the client, so only then can the gateway take it. @param {Issuer} issuer */
const usesIdToken = (issuer) => issuer.audience === issuer.client_id;

/** @param {Issuer} issuer */
async function prepare(issuer) {
  if (!isSecureContext) throw new Error("Single sign-on needs the console to be served over HTTPS.");
  const flow = {
    issuer,
    state: random(),
    nonce: random(),
    verifier: random(),
    place: location.pathname + location.search,
  };
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(flow.verifier));
  const url = new URL(issuer.authorization_endpoint);
  const query = {
    response_type: "code",
    client_id: issuer.client_id,
    redirect_uri: location.origin + CALLBACK,
    scope: "openid profile email",
    state: flow.state,
    nonce: flow.nonce,
    code_challenge: base64url(new Uint8Array(digest)),
    code_challenge_method: "S256",
    ...(!usesIdToken(issuer) && { audience: issuer.audience }),
  };
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return { flow, url };
}

/** @param {Flow} flow @param {Params} answer @returns {Promise<string>} */
async function redeem({ issuer, state, nonce, verifier }, answer) {
  if (answer.state !== state || (answer.iss && answer.iss !== issuer.url)) {
    throw new Error("That answer is not for the sign-in that began here. Sign in again.");
  }
  if (!answer.code) throw new Error(`${issuer.name} did not sign you in: ${answer.error_description ?? answer.error}`);
  const body = new URLSearchParams({
    grant_type: "authorization_code",
    code: answer.code,
    client_id: issuer.client_id,
    redirect_uri: location.origin + CALLBACK,
    code_verifier: verifier,
  });
  const response = await fetch(issuer.token_endpoint, { method: "POST", body }).catch(() => {
    throw new Error(`${issuer.name} did not answer. It must allow calls from ${location.origin}.`);
  });
  const tokens = await response.json();
  if (!response.ok) throw new Error(`${issuer.name} gave no token: ${tokens.error_description ?? tokens.error}`);
  const claims = JSON.parse(atob(tokens.id_token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/")));
  if (claims.nonce !== nonce) throw new Error(`${issuer.name} gave a token for another sign-in. Sign in again.`);
  return usesIdToken(issuer) ? tokens.id_token : tokens.access_token;
}

/** Leaves for the issuer, which sends the browser back to the callback. @param {Issuer} issuer */
export async function signInHere(issuer) {
  const { flow, url } = await prepare(issuer);
  sessionStorage.setItem(KEY, JSON.stringify(flow));
  location.assign(url);
}

/** Signs in through a second window, so that this one keeps what was typed. @param {Issuer} issuer */
export async function signInBeside(issuer) {
  const { flow, url } = await prepare(issuer);
  const channel = new BroadcastChannel(CHANNEL);
  open(url, "_blank", "noopener,popup,width=520,height=680");
  /** @type {Params} */
  const answer = await new Promise((resolve) => {
    channel.onmessage = ({ data }) => data.state === flow.state && resolve(data);
  });
  channel.close();
  return redeem(flow, answer);
}

/**
 * Takes the issuer's answer at the callback, and returns to the place where the sign-in began.
 * @param {Params} answer
 * @returns {Promise<string | null>} Null in a second window, which hands the answer to the first.
 */
export async function finishSignIn(answer) {
  /** @type {Flow | null} */
  const flow = JSON.parse(sessionStorage.getItem(KEY) ?? "null");
  sessionStorage.removeItem(KEY);
  history.replaceState(null, "", flow?.place ?? "/console");
  if (flow) return redeem(flow, answer);
  new BroadcastChannel(CHANNEL).postMessage(answer);
  close();
  return null;
}
