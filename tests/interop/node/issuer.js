// A real OpenID provider that gives JWT access tokens for client credentials. It prints its URL.
// POST /rotate makes it sign with a new key, and withdraws the old one.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const scope = "runs:read runs:write skill:pour";

function provider(url) {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const client = { client_id: "analyst", client_secret: "test", grant_types: ["client_credentials"] };
  return new Provider(url, {
    clients: [{ ...client, redirect_uris: [], response_types: [] }],
    jwks: { keys: [{ ...privateKey.export({ format: "jwk" }), kid: randomUUID() }] },
    ttl: { ClientCredentials: 600 },
    extraTokenClaims: () => ({ tenant: "acme" }),
    features: {
      devInteractions: { enabled: false },
      clientCredentials: { enabled: true },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ audience, scope, accessTokenFormat: "jwt" }),
      },
    },
  }).callback();
}

let url, handle;
const server = createServer((request, response) => {
  if (request.url !== "/rotate") return handle(request, response);
  handle = provider(url);
  response.end();
}).listen(0, "127.0.0.1", () => {
  url = `http://127.0.0.1:${server.address().port}`;
  handle = provider(url);
  console.log(url);
});
