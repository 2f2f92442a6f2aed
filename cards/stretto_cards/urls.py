"""Questions about URLs that need no look-up."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import unquote, urlsplit

WELL_KNOWN_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        sound = parts.scheme in _DEFAULT_PORTS and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return sound and url.isprintable() and " " not in url and "\\" not in url


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


@lru_cache(maxsize=1024)
def origin_of(url: str) -> str:
    """Scheme, host and port, spelled one way. The usual names of loopback count as one."""
    parts, host = urlsplit(url), host_of(url)
    if host in ("localhost", "::1"):
        host = "127.0.0.1"
    return f"{parts.scheme}://{bracketed(host)}:{parts.port or _DEFAULT_PORTS[parts.scheme]}"


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def base_of(card_url: str) -> str | None:
    """The agent's base URL, if the card is at a well-known path."""
    url = card_url.partition("?")[0]
    return next((url.removesuffix(path) for path in WELL_KNOWN_PATHS if url.endswith(path)), None)


def lies_under(url: str, base: str) -> bool:
    return (url + "/").startswith(base + "/") and ".." not in unquote(url).split("/")


def is_loopback(host: str) -> bool:
    address = _address(host)
    return host == "localhost" or (address is not None and address.is_loopback)


def is_wildcard(host: str) -> bool:
    address = _address(host)
    return address is not None and address.is_unspecified


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
