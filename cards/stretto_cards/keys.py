"""Asymmetric signatures, for cards and tokens alike. A shared secret is never accepted."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

SigningKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey | ed25519.Ed25519PrivateKey

ALGORITHMS = (
    *(family + bits for family in ("ES", "RS", "PS") for bits in ("256", "384", "512")),
    "EdDSA",
)


def signing_algorithm(key: SigningKey) -> str:
    if isinstance(key, ec.EllipticCurvePrivateKey):
        if not isinstance(key.curve, ec.SECP256R1):
            raise ValueError(f"An EC signing key must be on P-256, not {key.curve.name}.")
        return "ES256"
    return "RS256" if isinstance(key, rsa.RSAPrivateKey) else "EdDSA"


def public_keys(jwks: Mapping[str, Any]) -> list[jwt.PyJWK]:
    """The keys of a JWK Set that can verify an asymmetric signature; the rest are skipped."""
    keys = []
    for entry in jwks["keys"]:
        # A key that names no algorithm may be used with any of its family.
        open_rsa = entry.get("kty") == "RSA" and "alg" not in entry
        for algorithm in [a for a in ALGORITHMS if a[:2] in ("RS", "PS")] if open_rsa else [None]:
            with suppress(jwt.PyJWTError, ValueError):
                key = jwt.PyJWK(entry, algorithm)
                if key.algorithm_name in ALGORITHMS and key.public_key_use in (None, "sig"):
                    keys.append(key)
    return keys


def signed_by(jws: str, keys: Iterable[jwt.PyJWK]) -> jwt.PyJWK | None:
    """The key that made this compact JWS. Its header cannot choose another algorithm."""
    for key in keys:
        with suppress(jwt.PyJWTError, ValueError, RecursionError):
            jwt.api_jws.decode(jws, key, algorithms=[key.algorithm_name])
            return key
    return None
