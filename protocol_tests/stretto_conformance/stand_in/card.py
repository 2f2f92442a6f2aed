"""The stand-in's card, and the key that signs it."""

from functools import lru_cache

import jwt
import rfc8785
from cryptography.hazmat.primitives.asymmetric import ec

from stretto_conformance import vocabulary as a2a
from stretto_conformance.target import Json

KEYS_PATH = "/.well-known/jwks.json"
RESULT_TYPE = "application/vnd.stretto.test-agent.result+json"
REQUIRED_EXTENSION = "urn:stretto:test-agent:required:v1"
INPUT_MODES = ["text/plain", "application/json"]


class Cards:
    def __init__(self, name: str, skill: str, faults: frozenset[str], *, secured: bool) -> None:
        self._name = name
        self._skill = skill
        self._faults = faults
        self._secured = secured
        self._key = ec.generate_private_key(ec.SECP256R1())
        # Each signing gives other bytes, which a registry would take for a new card.
        self.signed = lru_cache(maxsize=16)(self._sign)

    def keys(self) -> Json:
        public = jwt.get_algorithm_by_name("ES256").to_jwk(self._key.public_key(), as_dict=True)
        return {"keys": [public | self._kid()]}

    def _sign(self, base: str) -> Json:
        card = self._unsigned(base)
        header = {"typ": "JOSE", "jku": base + KEYS_PATH} | self._kid()
        jws = jwt.api_jws.encode(rfc8785.dumps(card), self._key, "ES256", header)
        protected, _, signature = jws.split(".")
        if "card-signature" in self._faults:
            card["version"] = "2"
        return card | {"signatures": [{"protected": protected, "signature": signature}]}

    def _kid(self) -> Json:
        return {} if "card-signature-header" in self._faults else {"kid": "test-agent"}

    def _unsigned(self, base: str) -> Json:
        faults = self._faults
        version = "1.0.0" if "card-versions" in faults else "1.0"
        interfaces = [
            {"url": base + path, "protocolBinding": binding, "protocolVersion": version}
            for binding, path in ((a2a.JSONRPC, "/"), (a2a.REST, "/rest"))
        ]
        if "binding-answers" in faults:
            interfaces[0]["url"] += "elsewhere"
        if "tls" in faults:
            interfaces.append(interfaces[0] | {"url": base.replace("https:", "http:")})
        result = {"type": "object", "properties": {"length": {"type": "integer"}}}
        schemas = {"schemas": [{"mediaType": RESULT_TYPE, "schema": result}]}
        extensions: list[Json] = [{"uri": a2a.SCHEMAS_EXTENSION, "params": schemas}]
        if "requires-extension" in faults:
            extensions.append({"uri": REQUIRED_EXTENSION, "required": True})
        if "card-extension-versions" in faults:
            extensions.append({"uri": "urn:stretto:test-agent:timeless"})
        skill = {
            "id": self._skill,
            "name": self._skill,
            "description": "Repeats a text. The texts ask, auth, long, fail and reject do that.",
            "tags": ["test"],
            "examples": ["hello"],
        }
        card: Json = {
            "name": self._name,
            "description": "An agent for testing its callers.",
            "version": "1",
            "supportedInterfaces": interfaces,
            "capabilities": {
                "streaming": "no-streaming" not in faults,
                "pushNotifications": "no-push" not in faults,
                "extendedAgentCard": self._secured and "no-extended-card" not in faults,
                "extensions": extensions,
            },
            "defaultInputModes": INPUT_MODES,
            "defaultOutputModes": ["text/plain", RESULT_TYPE],
            "skills": [skill],
        }
        if self._secured:
            card["securitySchemes"] = {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}}
            card["securityRequirements"] = [{"schemes": {"bearer": {"list": ["caller"]}}}]
        if "card-fields" in faults:
            del skill["tags"]
        return card
