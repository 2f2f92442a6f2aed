"""gRPC, which is an extra: a channel under the same address policy, and what its errors mean."""

import asyncio
from pathlib import Path

import grpc
from a2a.client.transports.base import ClientTransport
from a2a.client.transports.grpc import GrpcTransport
from a2a.compat.v0_3.grpc_transport import CompatGrpcTransport

from stretto.calling.bindings import SDK_CARD, unusable_certificate
from stretto.calling.credentials import Grant
from stretto.calling.faults import MAX_QUOTE, Fault, cause, classify, unreachable
from stretto.contract import FailureClass
from stretto.network import Network, ReplyTooLarge
from stretto.network.client import CONNECT_TIMEOUT
from stretto.network.policy import endpoint
from stretto_cards.model import Version
from stretto_cards.urls import bracketed

_TURNED_AWAY = {
    grpc.StatusCode.INVALID_ARGUMENT: FailureClass.CONTRACT,
    grpc.StatusCode.UNAUTHENTICATED: FailureClass.REFUSED,
    grpc.StatusCode.PERMISSION_DENIED: FailureClass.REFUSED,
    grpc.StatusCode.NOT_FOUND: FailureClass.REFUSED,
    grpc.StatusCode.UNIMPLEMENTED: FailureClass.REFUSED,
}
_HTTP_STATUS = {grpc.StatusCode.UNAUTHENTICATED: 401, grpc.StatusCode.NOT_FOUND: 404}
_AWAY = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
)


async def open_channel(network: Network, url: str, grant: Grant) -> grpc.aio.Channel:
    """Connects before anything is sent, so that a failure here proves that nothing was."""
    host, port = endpoint(url)
    options = [
        ("grpc.default_authority", f"{bracketed(host)}:{port}"),
        ("grpc.enable_http_proxy", 0),
        ("grpc.enable_retries", 0),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.max_receive_message_length", network.settings.max_reply_bytes),
    ]
    tls = _tls(network, grant) if url.startswith("https") else None
    for address in await network.resolve(url):
        target = f"{bracketed(address)}:{port}"
        if tls:
            channel = grpc.aio.secure_channel(target, tls, options)
        else:
            channel = grpc.aio.insecure_channel(target, options)
        ready = False
        try:
            if ready := await _connects(channel):
                return channel
        finally:
            if not ready:
                await channel.close()
    raise unreachable("gRPC")


def grpc_transport(channel: grpc.aio.Channel, version: Version) -> ClientTransport:
    return (GrpcTransport if version == "1.0" else CompatGrpcTransport)(channel, SDK_CARD)


def classify_grpc(error: Exception) -> Fault:
    fault, rpc = classify(error), cause(error, grpc.aio.AioRpcError)
    if rpc is None or fault.error:
        return fault
    code, details = rpc.code(), (rpc.details() or "")[:MAX_QUOTE]
    message = f"gRPC {code.name}: {details}"
    if code is grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
        return Fault(FailureClass.AGENT, message, error=ReplyTooLarge)
    if code in _AWAY:
        return Fault(FailureClass.TRANSIENT, message, away=True)
    failure = _TURNED_AWAY.get(code, FailureClass.AGENT)
    return Fault(failure, message, code in _TURNED_AWAY, status=_HTTP_STATUS.get(code))


async def _connects(channel: grpc.aio.Channel) -> bool:
    settled = (grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.TRANSIENT_FAILURE)
    try:
        async with asyncio.timeout(CONNECT_TIMEOUT):
            while (state := channel.get_state(try_to_connect=True)) not in settled:
                await channel.wait_for_state_change(state)
    except TimeoutError:
        return False
    return state is grpc.ChannelConnectivity.READY


def _tls(network: Network, grant: Grant) -> grpc.ChannelCredentials:
    own = grant.certificate
    paths: tuple[Path | None, ...] = (own.key_file or own.file, own.file) if own else (None, None)
    try:
        roots, key, chain = (
            path.read_bytes() if path else None for path in (network.settings.ca_file, *paths)
        )
    except OSError as error:
        raise unusable_certificate(error) from error
    return grpc.ssl_channel_credentials(roots, key, chain)
