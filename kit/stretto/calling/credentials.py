"""Chooses what an agent is shown: only what its card asks for, and only at its own origin."""

from dataclasses import dataclass, field
from functools import partial

from stretto.calling.faults import Fault
from stretto.calling.secrets import Certificate, OAuthClient, Secrets, SecretsFile
from stretto.calling.settings import CallingSettings
from stretto.calling.tokens import (
    ExchangedTokens,
    OwnTokens,
    TokenCache,
    TokenSource,
    request_token,
)
from stretto.contract import FailureClass
from stretto.identity import Caller, Issuer, skill_scope
from stretto.network import Network
from stretto.settings import Settings
from stretto_cards import Card, Scheme
from stretto_cards.security import describe
from stretto_cards.urls import origin_of

_TOKEN_KINDS = ("bearer", "oauth2", "openid")


@dataclass(slots=True, repr=False)
class Grant:
    """The credentials of one request."""

    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)
    certificate: Certificate | None = None
    secrets: tuple[str, ...] = ()
    renewable: bool = False
    """It has a token from another server, which may have withdrawn it early."""

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[redacted]")
        return text


class Credentials:
    """`actor` is this service's name in the `act` chain.

    Per-hop tokens come from `tokens` if given, else by exchange if configured, else from `issuer`.
    """

    def __init__(
        self,
        settings: Settings,
        network: Network,
        issuer: Issuer | None,
        *,
        actor: str,
        tokens: TokenSource | None = None,
    ) -> None:
        self.settings = own = CallingSettings.of(settings)
        self.actor = actor
        self._network = network
        self._file = SecretsFile(own.secrets_file) if own.secrets_file else None
        self._cache = TokenCache()
        if tokens is None:
            assert issuer, "Credentials need an issuer or a source of tokens."
            tokens = OwnTokens(issuer)
            if own.exchange_url:
                tokens = ExchangedTokens(own.exchange_url, issuer, network.client, own)
        self.tokens = tokens

    async def grant(
        self, card: Card, skill: str | None, caller: Caller, *, rejected: Grant | None = None
    ) -> Grant:
        """Raises a `Fault` that names the cure when the card's demands cannot be met."""
        grant = Grant()
        offered = card.skill(skill)
        security = (offered and offered.security) or card.security
        if not security:
            return grant
        origin = origin_of(card.url)
        listed = self._file.for_origin(origin, caller.tenant) if self._file else None
        secrets = listed or Secrets()
        source = origin_of(card.source_url) if card.source_url else origin
        may_mint = listed is not None or source == origin
        possible = [
            schemes
            for schemes in security
            if all(_is_held(s, secrets) or (may_mint and _takes_jwt(s)) for s in schemes)
        ]
        if not possible:
            elsewhere = "" if source == origin else f" Its card came from {source}."
            raise Fault(
                FailureClass.REFUSED,
                f"It asks for {describe(security)}, and none is configured for {origin}.{elsewhere}"
                f" List {origin} in the file that STRETTO_SECRETS_FILE names.",
                turned_away=True,
            )
        stale = rejected.secrets if rejected else ()
        for scheme in max(possible, key=lambda schemes: sum(_is_held(s, secrets) for s in schemes)):
            if scheme.kind == "mtls":
                grant.certificate = secrets.certificate
            elif scheme.kind == "api_key":
                _add_key(grant, scheme, secrets.api_key or "")
            elif secrets.bearer:
                _add_token(grant, secrets.bearer, renewable=False)
            elif secrets.oauth:
                token = await self._client_token(secrets.oauth, scheme, stale)
                _add_token(grant, token, renewable=True)
            else:
                hop = self._hop(card, skill, caller, scheme)
                fetch = partial(self.tokens.token, hop, card.base_url)
                token = await self._cache.get((hop, card.base_url), fetch, rejected=stale)
                _add_token(grant, token, renewable=not isinstance(self.tokens, OwnTokens))
        return grant

    def _hop(self, card: Card, skill: str | None, caller: Caller, scheme: Scheme) -> Caller:
        scopes = set(filter(caller.allows, scheme.scopes))
        if skill:
            scopes.add(skill_scope(skill))
        else:
            scopes.update(filter(caller.allows, (skill_scope(s.id) for s in card.skills)))
        return Caller(
            caller.subject, caller.tenant, frozenset(scopes), (*caller.actors, self.actor)
        )

    async def _client_token(
        self, client: OAuthClient, scheme: Scheme, stale: tuple[str, ...]
    ) -> str:
        scope = " ".join(scheme.scopes if client.scopes is None else client.scopes)
        form = {"grant_type": "client_credentials", "scope": scope, "audience": client.audience}
        fetch = partial(
            request_token,
            self._network.client,
            client.token_url,
            form,
            client.client_id,
            client.client_secret,
        )
        return await self._cache.get((client, scope), fetch, rejected=stale)


def _is_held(scheme: Scheme, secrets: Secrets) -> bool:
    if scheme.kind in _TOKEN_KINDS:
        return bool(secrets.bearer or secrets.oauth)
    if scheme.kind == "api_key":
        return bool(secrets.api_key)
    return scheme.kind == "mtls" and secrets.certificate is not None


def _takes_jwt(scheme: Scheme) -> bool:
    return scheme.kind in _TOKEN_KINDS and (scheme.bearer_format or "JWT").upper() == "JWT"


def _add_token(grant: Grant, token: str, *, renewable: bool) -> None:
    grant.headers["Authorization"] = f"Bearer {token}"
    grant.secrets += (token,)
    grant.renewable = renewable


def _add_key(grant: Grant, scheme: Scheme, key: str) -> None:
    name = scheme.key_name or "X-API-Key"
    if scheme.key_location == "query":
        grant.query[name] = key
    elif scheme.key_location == "cookie":
        grant.headers["Cookie"] = f"{name}={key}"
    else:
        grant.headers[name] = key
    grant.secrets += (key,)
