// A real OpenID provider that demands PKCE, for the redirect URI in its argument. It prints its URL.
// Its login page signs in whoever is named, in the tenant `acme`, to read and answer only.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const scope = "runs:read runs:answer";
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
let provider;

async function logIn(request, response) {
  const accountId = new URL(request.url, provider.issuer).searchParams.get("name");
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end('<form><input name="name" aria-label="Name"></form>');
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope("openid");
  grant.addResourceScope(params.resource, scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const server = createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? logIn : provider.callback())(request, response),
).listen(0, "127.0.0.1", () => {
  // Another host name than the coordinator's, so that the way back crosses sites.
  provider = new Provider(`http://localhost:${server.address().port}`, {
    clients: [{ client_id: "stretto", client_secret: "a:b c", redirect_uris: [process.argv[2]] }],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    pkce: { required: () => true },
    extraTokenClaims: () => ({ tenant: "acme" }),
    features: {
      devInteractions: { enabled: false },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ audience, scope, accessTokenFormat: "jwt" }),
      },
    },
  });
  console.log(provider.issuer);
});
