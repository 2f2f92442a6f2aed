"""Turns a bearer token into a `Caller`, or refuses it."""

import time
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import jwt
from pydantic import BaseModel, Field, ValidationError

from stretto.identity.caller import DEFAULT_TENANT, Caller, Unauthenticated
from stretto.identity.issuer import Issuer
from stretto.identity.keysets import KeySet
from stretto.identity.settings import IdentitySettings, TrustedIssuer
from stretto.settings import Settings
from stretto_cards.keys import public_keys, signed_by

if TYPE_CHECKING:
    from stretto.network import Network

MAX_TOKEN_LENGTH = 16 << 10
CACHED_TOKENS = 4096
CACHE_SECONDS = 60.0
"""How long a verified signature is remembered, and so how long it can outlive its key."""
CLOCK_SKEW = 60.0
"""How far an issuer's clock may run ahead. Expiry gets no such grace."""

_NAME = r"^[^\x00-\x1f]{1,255}$"


class _Actor(BaseModel):
    sub: str = Field(pattern=_NAME)
    act: "_Actor | None" = None


class _Claims(_Actor):
    aud: str | list[str]
    exp: float = Field(gt=0, lt=1e11)
    nbf: float = 0
    scope: str | list[str] = ""
    scp: str | list[str] = ""
    tenant: str = Field(pattern=_NAME)


@dataclass(frozen=True, slots=True)
class _Verified:
    caller: Caller
    audiences: frozenset[str]
    until: float


class Verifier:
    """Accepts the tokens of the home's issuer and of the configured ones.

    `network` is needed only to fetch keys from a URL.
    """

    def __init__(
        self,
        settings: Settings,
        network: "Network | None" = None,
        *,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings = own = IdentitySettings.of(settings)
        self._clock = clock
        self._home = TrustedIssuer(issuer=own.issuer)
        self._home_keys = public_keys(Issuer.load(own).jwks()) if own.trust_home_issuer else []
        self._keysets = [KeySet(trusted, network, clock) for trusted in own.trusted_issuers]
        self._cache: OrderedDict[str, _Verified] = OrderedDict()

    async def verify(self, token: str, audiences: Collection[str]) -> Caller:
        """Raises `Unauthenticated` unless the token is valid and names one of `audiences`."""
        verified = self._cache.get(token)
        if verified is None or verified.until <= self._clock():
            verified = self._cache[token] = await self._verify(token)
            if len(self._cache) > CACHED_TOKENS:
                self._cache.popitem(last=False)
        if verified.audiences.isdisjoint(audience.rstrip("/") for audience in audiences):
            raise Unauthenticated(
                f"The token is for another service. Its audience must be {' or '.join(audiences)}."
            )
        return verified.caller

    def is_revoked(self, subject: str) -> bool:
        return subject in self._settings.revoked_subjects

    async def _verify(self, token: str) -> _Verified:
        if len(token) > MAX_TOKEN_LENGTH or not token.isascii():
            raise Unauthenticated(f"A token is ASCII, of at most {MAX_TOKEN_LENGTH} characters.")
        try:
            parts = jwt.decode_complete(token, options={"verify_signature": False})
        except (jwt.PyJWTError, RecursionError):
            raise Unauthenticated("The token is not a JWT.") from None
        trusted = await self._signer(token, parts["payload"].get("iss"), parts["header"].get("kid"))
        return self._admit(parts["payload"], trusted)

    async def _signer(self, token: str, issuer: object, kid: object) -> TrustedIssuer:
        if issuer == self._home.issuer and signed_by(token, self._home_keys):
            return self._home
        for keyset in self._keysets:
            if issuer == keyset.trusted.issuer and signed_by(token, await keyset.find(kid)):
                return keyset.trusted
        raise Unauthenticated(
            "The token is not signed by a key of a trusted issuer. Share its issuer's "
            "STRETTO_HOME, or add that to STRETTO_TRUSTED_ISSUERS."
        )

    def _admit(self, payload: dict[str, Any], trusted: TrustedIssuer) -> _Verified:
        tenant = trusted.tenant or payload.get(self._settings.tenant_claim, DEFAULT_TENANT)
        try:
            claims = _Claims.model_validate(payload | {"tenant": tenant})
        except ValidationError as error:
            claim = error.errors()[0]["loc"][0]
            raise Unauthenticated(f"The token's {claim} claim is missing or malformed.") from None
        now = self._clock()
        if claims.exp <= now:
            raise Unauthenticated("The token has expired. Get a new one.")
        if claims.nbf > now + CLOCK_SKEW:
            raise Unauthenticated("The token is not valid yet.")
        actors: list[str] = []
        actor = claims.act
        while actor:
            actors.insert(0, actor.sub)
            actor = actor.act
        subject = trusted.subject_prefix + claims.sub
        if any(self.is_revoked(name) for name in (subject, *actors)):
            raise Unauthenticated("The token's subject, or one acting for it, has been revoked.")
        listed = claims.scope or claims.scp
        # Only a space separates scopes (RFC 6749 §3.3); a tab in a skill's id must not make two.
        scopes = frozenset(listed.split(" ") if isinstance(listed, str) else listed) - {""}
        audiences = [claims.aud] if isinstance(claims.aud, str) else claims.aud
        expires_at = datetime.fromtimestamp(claims.exp, UTC)
        return _Verified(
            Caller(subject, claims.tenant, scopes, tuple(actors), expires_at),
            frozenset(audience.rstrip("/") for audience in audiences),
            until=min(claims.exp, now + CACHE_SECONDS),
        )
