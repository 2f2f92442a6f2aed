"""Mints tokens with this service's own key."""

import hashlib
import json
import time
from datetime import timedelta
from typing import Any, Self

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.utils import base64url_encode

from stretto.identity.caller import Caller
from stretto.identity.keyfiles import read_or_create
from stretto.identity.settings import IdentitySettings
from stretto.settings import Settings
from stretto_cards.keys import SigningKey, signing_algorithm

DEFAULT_LIFETIME = timedelta(minutes=10)


class Issuer:
    """Holds a private key. `key` and `kid` also sign this service's card."""

    def __init__(self, name: str, key: SigningKey, *, tenant_claim: str = "tenant") -> None:
        self.name = name
        self.key = key
        self._tenant_claim = tenant_claim
        self._algorithm = signing_algorithm(key)
        public = jwt.get_algorithm_by_name(self._algorithm).to_jwk(key.public_key(), as_dict=True)
        public.pop("key_ops", None)
        # The RFC 7638 thumbprint: the same key has the same id on every replica.
        canonical = json.dumps(public, sort_keys=True, separators=(",", ":")).encode()
        self.kid = base64url_encode(hashlib.sha256(canonical).digest()).decode()
        self._public = {**public, "kid": self.kid, "alg": self._algorithm, "use": "sig"}

    @classmethod
    def load(cls, settings: Settings) -> Self:
        own = IdentitySettings.of(settings)
        if own.signing_key_file:
            pem = own.signing_key_file.read_bytes()
        else:
            pem = read_or_create(own.home, "issuer.pem", _new_key)
        try:
            key = serialization.load_pem_private_key(pem, password=None)
        except (ValueError, TypeError) as error:
            where = own.signing_key_file or own.home / "keys" / "issuer.pem"
            raise ValueError(f"{where} is not an unencrypted private key in PEM.") from error
        if not isinstance(key, SigningKey):
            raise ValueError("The signing key must be EC P-256, RSA or Ed25519.")
        return cls(own.issuer, key, tenant_claim=own.tenant_claim)

    def mint(self, caller: Caller, audience: str, *, lifetime: timedelta = DEFAULT_LIFETIME) -> str:
        """A token for `caller` as given. It may outlive `caller.expires_at`, as a run does."""
        now = time.time()
        claims: dict[str, Any] = {
            "iss": self.name,
            "sub": caller.subject,
            "aud": audience,
            "iat": int(now),
            "exp": int(now + lifetime.total_seconds()),
            "scope": " ".join(sorted(caller.scopes)),
            self._tenant_claim: caller.tenant,
        }
        for actor in caller.actors:
            claims["act"] = {"sub": actor} | ({"act": claims["act"]} if "act" in claims else {})
        return jwt.encode(claims, self.key, self._algorithm, headers={"kid": self.kid})

    def jwks(self) -> dict[str, Any]:
        """The public key, as served at `/.well-known/jwks.json`."""
        return {"keys": [dict(self._public)]}


def _new_key() -> bytes:
    return ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
