"""Fetches an agent's card."""

import asyncio
import re
from dataclasses import dataclass, replace

import httpx
from google.protobuf.json_format import MessageToDict

from stretto.calling.call import Pace
from stretto.calling.credentials import Credentials
from stretto.calling.faults import Fault
from stretto.calling.peer import Peer
from stretto.identity import Caller
from stretto.network import Network, ReplyTooLarge
from stretto.wire import whole_numbers
from stretto_cards import MAX_CARD_BYTES, Card, Reading, read_card
from stretto_cards.urls import WELL_KNOWN_PATHS, base_of, is_http_url

FETCH_TIMEOUT = 10.0
"""Seconds for each place that is tried, and for the extended card."""


class CardUnavailable(Exception):
    """No document could be fetched. One that is fetched but unusable is a `Reading` with errors."""


@dataclass(frozen=True, slots=True)
class Fetched:
    reading: Reading
    """Of the extended card where there is one. When `unchanged`, it is empty."""
    url: str
    """Where the card was found, and where to ask next time."""
    etag: str | None
    max_age: float | None
    unchanged: bool = False
    public: Card | None = None
    """The public card, whose signature is the one to check."""


async def fetch_card(
    network: Network, url: str, *, etag: str | None = None, credentials: Credentials | None = None
) -> Fetched:
    """`url` is the agent's base or its card. Without `credentials`, no endpoint is called."""
    if not is_http_url(url):
        raise CardUnavailable(f"{url!r} is not an absolute HTTP(S) URL.")
    failures: list[str] = []
    unusable: Fetched | None = None
    for place in _places(url):
        try:
            async with asyncio.timeout(FETCH_TIMEOUT):
                fetched = await _fetch(network, place, etag)
        except httpx.HTTPStatusError as error:
            failures.append(f"{place} answered HTTP {error.response.status_code}")
            continue
        except ReplyTooLarge as error:
            raise CardUnavailable(f"The card at {place} is too large. {error}") from error
        except (httpx.HTTPError, TimeoutError) as error:
            raise CardUnavailable(f"Cannot fetch {place}: {str(error) or 'timed out'}") from error
        if fetched.public and fetched.public.extended and credentials:
            return await _extend(fetched, fetched.public, network, credentials)
        if fetched.unchanged or fetched.public:
            return fetched
        unusable = unusable or fetched  # Some sites answer every path with their front page.
    if unusable:
        return unusable
    raise CardUnavailable(f"No card was found: {'; '.join(failures)}.")


def _places(url: str) -> list[str]:
    base = base_of(url)
    if base is None and ("?" in url or url.endswith(".json")):
        return [url]
    known = [(base or url).rstrip("/") + path for path in WELL_KNOWN_PATHS]
    return list(dict.fromkeys([url, *known] if base else [*known, url]))


async def _fetch(network: Network, url: str, etag: str | None) -> Fetched:
    headers = {"Accept": "application/json", "A2A-Version": "1.0"}
    if etag:
        headers["If-None-Match"] = etag
    async with network.get(url, limit=MAX_CARD_BYTES, headers=headers) as response:
        max_age = _max_age(response.headers.get("cache-control", "").lower())
        if etag and response.status_code == 304:
            return Fetched(Reading(None), url, etag, max_age, unchanged=True)
        response.raise_for_status()
        reading = read_card(await response.aread(), source_url=str(response.url))
    if url.endswith(WELL_KNOWN_PATHS[1]):
        note = f"The card was found at the older path, {WELL_KNOWN_PATHS[1]}."
        reading = replace(reading, warnings=(*reading.warnings, note))
    tag = response.headers.get("etag", "")
    usable_tag = tag if tag.isascii() and tag.isprintable() else ""
    return Fetched(reading, url, usable_tag or None, max_age, public=reading.card)


def _max_age(cache_control: str) -> float | None:
    if re.search(r"\bno-(cache|store)\b", cache_control):
        return 0
    match = re.search(r"\bmax-age=(\d{1,10})", cache_control)
    return float(match[1]) if match else None


async def _extend(
    fetched: Fetched, card: Card, network: Network, credentials: Credentials
) -> Fetched:
    caller, pace = Caller(credentials.actor), Pace(request=FETCH_TIMEOUT)
    try:
        extended = await Peer(card, None, caller, network, credentials, pace, set()).extended_card()
        reading = read_card(whole_numbers(MessageToDict(extended)), source_url=card.source_url)
        problem = " ".join(reading.errors)
    except (Fault, ValueError) as error:
        problem = str(error)
    if problem:
        note = f"The extended card could not be read, so the public one is used. {problem}"
        reading = replace(fetched.reading, warnings=(*fetched.reading.warnings, note))
    # The public card's tag says nothing of the extended one, which is asked for again each time.
    return replace(fetched, reading=reading, etag=None)
