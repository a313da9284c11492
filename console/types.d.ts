// The API's types come from its OpenAPI document, so the console cannot drift from it unnoticed.

import type { components, paths } from "./gateway.d.ts";

type Schemas = components["schemas"];
type Answer<Path> = Path extends { get: { responses: { 200: { content: { "application/json": infer Body } } } } }
  ? Body
  : never;

declare global {
  type Params = Record<string, string | undefined>;
  type Query = Record<string, string | number | boolean | null | undefined>;

  interface Issuer {
    name: string;
    url: string;
    client_id: string;
    audience: string;
    authorization_endpoint: string;
    token_endpoint: string;
  }

  interface Settings {
    demo: boolean;
    issuers: Issuer[];
  }

  namespace Api {
    type Reads = { [Route in keyof paths]: Answer<paths[Route]> };
    type Access = Reads["/v1/access"]["items"][number];
    type Way = Access["via"][number];
    type AccessRequest = Schemas["AccessRequest"];
    type AuditRecord = Schemas["AuditRecord"];
    type Claim = Schemas["Claim"];
    type Effects = Schemas["Effects"];
    type Grant = Schemas["Grant"];
    type GrantList = Schemas["GrantList"];
    type Me = Schemas["Me"];
    type RequestStatus = Schemas["RequestStatus"];
    type Problem = Schemas["Problem"];
  }
}
