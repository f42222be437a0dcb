// The real oidc-provider on loopback. Takes {client, people} as JSON, and prints its issuer once it listens.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import Provider from "../../../.tools/oidc-provider/node_modules/oidc-provider/lib/index.js";

// Its own pages load a font from outside.
const LOGIN = `<!doctype html><title>Log in</title><link rel="icon" href="data:,">
<form method="post"><label>Name <input name="name"></label><button>Log in</button></form>`;

const { client, people } = JSON.parse(process.argv[2]);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
// Not the pages' host, so that the way back is from another site, as far as cookies go.
const issuer = `http://localhost:${server.address().port}`;

const provider = new Provider(issuer, {
  clients: [client],
  claims: { email: ["email", "email_verified"], groups: ["groups"] },
  cookies: { keys: [randomUUID()] },
  features: { devInteractions: { enabled: false } },
  findAccount: (_, sub) => people[sub] && { accountId: sub, claims: () => ({ sub, ...people[sub] }) },
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  pkce: { required: () => true },
  renderError: (context, error) => (context.body = error),
  ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
});
const answer = provider.callback();

server.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return answer(request, response);
  if (request.method === "GET") return response.setHeader("Content-Type", "text/html").end(LOGIN);
  const accountId = new URLSearchParams(await text(request)).get("name");
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
});
console.log(issuer);
