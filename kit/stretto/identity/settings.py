"""The variables that say whose tokens a service accepts, and how it signs its own."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from stretto.settings import Settings


class TrustedIssuer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    issuer: str
    """The `iss` of its tokens."""
    jwks: str | None = None
    """The URL or file of its keys; without it, they are found by OpenID Connect discovery."""
    tenant: str | None = None
    """Puts all its subjects in one tenant, whatever their tokens claim."""
    subject_prefix: str = ""
    """Keeps its subjects apart from another issuer's that have the same name."""


class IdentitySettings(Settings):
    issuer: str = "stretto"
    """The `iss` of the tokens that this service mints."""

    signing_key_file: Path | None = None
    """A private key in PEM (EC P-256, RSA or Ed25519); without it, one is made in the home."""

    trust_home_issuer: bool = True
    trusted_issuers: tuple[TrustedIssuer, ...] = ()
    tenant_claim: str = "tenant"
    revoked_subjects: Annotated[frozenset[str], NoDecode] = frozenset()

    url_secret: SecretStr | None = Field(default=None, min_length=32)
    """Signs file URLs. Replicas share it; without it, one is made in the home."""

    @field_validator("revoked_subjects", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value
