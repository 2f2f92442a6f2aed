"""The operator's file of credentials for other teams' agents."""

import logging
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from stretto.calling.tokens import HEADER_SAFE
from stretto_cards.urls import is_http_url, origin_of

logger = logging.getLogger(__name__)


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class OAuthClient(_Entry):
    token_url: str
    """From here and never from a card, which could name any server to receive the secret."""
    client_id: str
    client_secret: str = Field(repr=False)
    scopes: tuple[str, ...] | None = None
    audience: str = ""


class Certificate(_Entry):
    file: Path
    key_file: Path | None = None


class Secrets(_Entry):
    """What one origin may be given. Listing an origin also lets it have per-hop tokens."""

    bearer: str | None = Field(default=None, repr=False, pattern=HEADER_SAFE)
    api_key: str | None = Field(default=None, repr=False, pattern=HEADER_SAFE)
    oauth: OAuthClient | None = None
    certificate: Certificate | None = None
    tenants: tuple[str, ...] | None = None
    """The only tenants for whom these are used; by default, all."""


def _origin(url: str) -> str:
    if not is_http_url(url) or urlsplit(url).path.strip("/"):
        raise ValueError("a key must be an origin, such as https://agents.example.com")
    return origin_of(url)


_FILE = TypeAdapter(dict[Annotated[str, AfterValidator(_origin)], Secrets])


class SecretsFile:
    """A bad file stops a service from starting. One that turns bad later leaves the last in use."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stamp = self._stat()
        self._origins = self._read()

    def for_origin(self, origin: str, tenant: str) -> Secrets | None:
        if (stamp := self._stat()) != self._stamp:
            self._stamp = stamp
            try:
                self._origins = self._read()
            except ValueError as error:
                logger.warning("%s The secrets read before stay in use.", error)
        found = self._origins.get(origin)
        return found if found and (found.tenants is None or tenant in found.tenants) else None

    def _stat(self) -> tuple[int, int] | None:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_mtime_ns, stat.st_size

    def _read(self) -> dict[str, Secrets]:
        import yaml

        # Both libraries quote the offending text, so their errors are not passed on.
        try:
            return _FILE.validate_python(yaml.safe_load(self._path.read_bytes()) or {})
        except OSError as error:
            problem = f"cannot be read: {error.strerror}"
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = "is not YAML" + (f" at line {mark.line + 1}" if mark else "")
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"is wrong at {' > '.join(map(str, first['loc']))}: {first['msg']}"
        raise ValueError(f"The secrets file {self._path} {problem}.")
