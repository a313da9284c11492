// A real OpenID provider on loopback, with a sign-in page that loads nothing from elsewhere.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import Provider from "oidc-provider";

const PAGE = `<!doctype html><title>Provider</title><link rel="icon" href="data:,"><form><input name="login" aria-label="Login"><button>Continue</button></form>`;

/** With `audience` the client's own ID, the gateway gets ID tokens. With any other, it gets access tokens. */
export async function startProvider(t, gateway, audience) {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const resource = "urn:gateway";
  const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
  const provider = new Provider(url, {
    clients: [
      { client_id: "console", token_endpoint_auth_method: "none", redirect_uris: [`${gateway}/console/callback`] },
    ],
    clientBasedCORS: (_, origin) => origin === gateway,
    cookies: { keys: ["for tests"] },
    jwks: { keys: [{ ...key, kid: "1", alg: "RS256", use: "sig" }] },
    claims: { openid: ["sub"], profile: ["name"], email: ["email"] },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    features: {
      devInteractions: { enabled: false },
      resourceIndicators: {
        enabled: audience !== "console",
        defaultResource: () => resource,
        useGrantedResource: () => true,
        getResourceServerInfo: () => ({ scope: "", audience, accessTokenFormat: "jwt" }),
      },
    },
  });

  async function interact(request, response) {
    const accountId = new URL(request.url, url).searchParams.get("login");
    if (accountId === null) return response.setHeader("Content-Type", "text/html").end(PAGE);
    if (!accountId) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId, clientId: "console" });
    grant.addOIDCScope("openid profile email");
    return provider.interactionFinished(request, response, {
      login: { accountId },
      consent: { grantId: await grant.save() },
    });
  }
  const answer = provider.callback();
  server.on("request", (request, response) =>
    (request.url.startsWith("/interaction/") ? interact : answer)(request, response),
  );
  return url;
}
