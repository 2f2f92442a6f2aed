"""The SDK's HTTP transports, on our network and with one request's credentials."""

from contextlib import aclosing
from functools import lru_cache
from typing import Any, cast

import httpx
from a2a.client.transports.base import ClientTransport
from a2a.client.transports.jsonrpc import JsonRpcTransport
from a2a.client.transports.rest import RestTransport
from a2a.types.a2a_pb2 import AgentCapabilities, AgentCard

from stretto.calling.credentials import Grant
from stretto.calling.faults import Fault
from stretto.contract import FailureClass
from stretto.network import Network
from stretto.network.client import CONNECT_TIMEOUT, HEADERS, SILENCE_TIMEOUT
from stretto.network.connections import SECRET_QUERY
from stretto.wire import whole_numbers
from stretto_cards import Interface
from stretto_cards.model import Version

SDK_CARD = AgentCard(capabilities=AgentCapabilities(extended_agent_card=True))
"""All that a transport reads from its card is whether to ask for the extended one."""

# An agent may think for as long as the caller's own timeout allows.
_TIMEOUT = httpx.Timeout(SILENCE_TIMEOUT, connect=CONNECT_TIMEOUT, read=None).as_dict()
_parsed = lru_cache(maxsize=1024)(httpx.URL)


def http_transport(
    network: Network, interface: Interface, version: Version, grant: Grant
) -> ClientTransport:
    client = cast(httpx.AsyncClient, _Client(_presenting(network, grant), grant))
    rest = interface.binding == "HTTP+JSON"
    if version == "1.0":
        return (RestTransport if rest else JsonRpcTransport)(client, SDK_CARD, interface.url)
    from a2a.compat.v0_3.jsonrpc_transport import CompatJsonRpcTransport
    from a2a.compat.v0_3.rest_transport import CompatRestTransport

    older = CompatRestTransport if rest else CompatJsonRpcTransport
    return older(client, SDK_CARD, interface.url)


def unusable_certificate(error: OSError) -> Fault:
    message = f"The client certificate in the secrets file cannot be used: {error}"
    return Fault(FailureClass.REFUSED, message, turned_away=True)


def _presenting(network: Network, grant: Grant) -> httpx.AsyncBaseTransport:
    if grant.certificate is None:
        return network.transport
    try:
        return network.presenting(grant.certificate.file, grant.certificate.key_file)
    except OSError as error:
        raise unusable_certificate(error) from error


class _Client:
    """The three members of an httpx client that the SDK's transports use.

    A whole client would spend a fifth of the call on cookies, redirects and merging defaults.
    """

    is_closed = False

    def __init__(self, transport: httpx.AsyncBaseTransport, grant: Grant) -> None:
        self._transport = transport
        self._extensions = {"timeout": _TIMEOUT, SECRET_QUERY: grant.query}

    def build_request(
        self,
        method: str,
        url: str,
        *,
        headers: dict[str, str] | None = None,
        json: Any = None,
        params: Any = None,
    ) -> httpx.Request:
        return httpx.Request(
            method,
            _parsed(url),
            params=params,
            headers=HEADERS | (headers or {}),
            # Protobuf has made 3 into 3.0, which a strict reader does not take for an integer.
            json=whole_numbers(json),
            extensions=self._extensions,
        )

    async def send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        response = await self._transport.handle_async_request(request)
        # Frameworks add or drop a trailing slash this way. No other redirect is followed.
        if response.status_code in (307, 308) and response.has_redirect_location:
            moved = request.url.join(response.headers["location"])
            if _bare(moved) == _bare(request.url):
                await response.aclose()
                request.url = moved
                response = await self._transport.handle_async_request(request)
        if not stream:
            async with aclosing(response):
                await response.aread()
        return response


def _bare(url: httpx.URL) -> str:
    return str(url).rstrip("/")
