"""The SDK's HTTP transports, on our network and with one request's credentials."""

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
from stretto.network.client import CONNECT_TIMEOUT, SILENCE_TIMEOUT
from stretto.network.connections import SECRET_QUERY
from stretto.wire import whole_numbers
from stretto_cards import Interface
from stretto_cards.model import Version

SDK_CARD = AgentCard(capabilities=AgentCapabilities(extended_agent_card=True))
"""All that a transport reads from its card is whether to ask for the extended one."""

# An agent may think for as long as the caller's own timeout allows.
_TIMEOUT = httpx.Timeout(SILENCE_TIMEOUT, connect=CONNECT_TIMEOUT, read=None)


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


def _presenting(network: Network, grant: Grant) -> httpx.AsyncClient:
    if grant.certificate is None:
        return network.client
    try:
        return network.client_presenting(grant.certificate.file, grant.certificate.key_file)
    except OSError as error:
        raise unusable_certificate(error) from error


class _Client:
    """The three members of an httpx client that the SDK's transports use."""

    is_closed = False

    def __init__(self, client: httpx.AsyncClient, grant: Grant) -> None:
        self._client = client
        self._extensions = {SECRET_QUERY: grant.query} if grant.query else None

    def build_request(
        self, method: str, url: str, *, json: Any = None, **options: Any
    ) -> httpx.Request:
        # Protobuf has made 3 into 3.0, which a strict reader does not take for an integer.
        return self._client.build_request(
            method,
            url,
            json=whole_numbers(json),
            timeout=_TIMEOUT,
            extensions=self._extensions,
            **options,
        )

    async def send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        response = await self._client.send(request, stream=stream)
        moved = response.next_request
        # Frameworks add or drop a trailing slash this way. No other redirect is followed.
        if moved and response.status_code in (307, 308) and _bare(moved) == _bare(request):
            await response.aclose()
            return await self._client.send(moved, stream=stream)
        return response


def _bare(request: httpx.Request) -> str:
    return str(request.url).rstrip("/")
