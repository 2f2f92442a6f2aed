"""One agent as one caller sees it: the protocol's methods, each of which fails only by `Fault`."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import TypeVar

from a2a.client.client import ClientCallContext
from a2a.client.transports.base import ClientTransport
from a2a.types import a2a_pb2 as pb
from a2a.utils.proto_utils import to_stream_response
from opentelemetry import propagate

from stretto.calling.bindings import http_transport
from stretto.calling.call import Pace, PushTarget
from stretto.calling.credentials import Credentials, Grant
from stretto.calling.faults import Fault, classify
from stretto.contract import CONTRACT_URI, FailureClass
from stretto.identity import Caller
from stretto.network import Network
from stretto_cards import MEDIA_TYPE_SCHEMAS_URI, STRUCTURED_INPUT_URI, Card
from stretto_cards.model import Version

logger = logging.getLogger(__name__)

HISTORY_LENGTH = 100
"""How far back in a task's history a message is looked for."""

_T = TypeVar("_T")
_Stream = Callable[[ClientTransport, ClientCallContext], AsyncGenerator[_T]]
_Request = Callable[[ClientTransport, ClientCallContext], Awaitable[_T]]


@dataclass(frozen=True, slots=True)
class Peer:
    card: Card
    skill: str | None
    caller: Caller
    network: Network
    credentials: Credentials
    pace: Pace
    speaks_older: set[str]
    """The endpoints found to speak 0.3 although their cards say 1.0. Peers share it."""

    def send(self, message: pb.Message) -> AsyncGenerator[pb.StreamResponse]:
        request = pb.SendMessageRequest(tenant=self._tenant, message=message)
        if self.card.streaming:
            return self._stream(lambda t, c: t.send_message_streaming(request, context=c))
        # Blocking would keep the task's id from us until the end, and a crash would lose it.
        request.configuration.return_immediately = True

        async def reply(t: ClientTransport, c: ClientCallContext) -> pb.StreamResponse:
            response = await t.send_message(request, context=c)
            if response.WhichOneof("payload") is None:
                raise ValueError("it has neither a task nor a message.")
            return to_stream_response(
                response.task if response.HasField("task") else response.message
            )

        return self._stream(_as_stream(reply))

    def subscribe(self, task_id: str) -> AsyncGenerator[pb.StreamResponse]:
        request = pb.SubscribeToTaskRequest(tenant=self._tenant, id=task_id)
        return self._stream(lambda t, c: t.subscribe(request, context=c), optional=True)

    async def get(self, task_id: str, *, history: bool = False) -> pb.Task:
        length = HISTORY_LENGTH if history else 0
        request = pb.GetTaskRequest(tenant=self._tenant, id=task_id, history_length=length)
        return await self._request(lambda t, c: t.get_task(request, context=c))

    async def cancel(self, task_id: str) -> pb.Task:
        request = pb.CancelTaskRequest(tenant=self._tenant, id=task_id)
        return await self._request(lambda t, c: t.cancel_task(request, context=c))

    async def list(self, context_id: str | None, page_token: str) -> pb.ListTasksResponse:
        request = pb.ListTasksRequest(
            tenant=self._tenant,
            context_id=context_id,
            page_token=page_token,
            history_length=HISTORY_LENGTH,
        )
        return await self._request(lambda t, c: t.list_tasks(request, context=c), optional=True)

    async def ask_for_push(self, task_id: str, target: PushTarget) -> None:
        config = pb.TaskPushNotificationConfig(
            tenant=self._tenant,
            id="stretto",  # Asking again replaces the configuration instead of adding one.
            task_id=task_id,
            url=target.url,
            token=target.token,
            authentication=pb.AuthenticationInfo(scheme="Bearer", credentials=target.token),
        )
        await self._request(
            lambda t, c: t.create_task_push_notification_config(config, context=c), optional=True
        )

    async def extended_card(self) -> pb.AgentCard:
        request = pb.GetExtendedAgentCardRequest(tenant=self._tenant)
        return await self._request(lambda t, c: t.get_extended_agent_card(request, context=c))

    @property
    def _tenant(self) -> str | None:
        return self.card.interface.tenant

    async def _request(self, request: _Request[_T], *, optional: bool = False) -> _T:
        try:
            async with asyncio.timeout(self.pace.request):
                [reply] = [r async for r in self._stream(_as_stream(request), optional=optional)]
        except TimeoutError as error:
            raise classify(error) from None
        return reply

    async def _stream(self, request: _Stream[_T], *, optional: bool = False) -> AsyncGenerator[_T]:
        """Repeats a request only when it was turned away for a stale token or for its dialect.

        That an `optional` method is unknown says nothing about the dialect.
        """
        version, *fallbacks = self._versions()
        grant = await self.credentials.grant(self.card, self.skill, self.caller)
        renewed = replied = False
        while True:
            try:
                async with aclosing(self._exchange(request, version, grant)) as replies:
                    async for reply in replies:
                        if not replied:
                            replied = True
                            self._remember(version)
                        yield reply
                return
            except Fault as fault:
                if (
                    replied
                ):  # The agent has begun to answer, so no error proves that it did nothing.
                    raise replace(fault, turned_away=False) from None
                if fault.status == 401 and grant.renewable and not renewed:
                    renewed = True
                    grant = await self.credentials.grant(
                        self.card, self.skill, self.caller, rejected=grant
                    )
                elif not fault.wrong_dialect or optional:
                    raise
                elif fallbacks:
                    version = fallbacks.pop()
                else:
                    claim = f"Its card says A2A {self.card.interface.version}"
                    message = f"{claim}, which its endpoint does not speak. {fault}"
                    raise replace(fault, message=message) from None

    def _versions(self) -> tuple[Version, ...]:
        claimed = self.card.interface.version
        if claimed == "0.3" or self.credentials.settings.pin_protocol:
            return (claimed,)
        return ("0.3", "1.0") if self.card.url in self.speaks_older else ("1.0", "0.3")

    def _remember(self, version: Version) -> None:
        if version == self.card.interface.version:
            self.speaks_older.discard(self.card.url)
        elif self.card.url not in self.speaks_older:
            self.speaks_older.add(self.card.url)
            logger.warning("The card of %s says A2A 1.0, but it speaks 0.3.", self.card.name)

    async def _exchange(
        self, request: _Stream[_T], version: Version, grant: Grant
    ) -> AsyncGenerator[_T]:
        drafts = (MEDIA_TYPE_SCHEMAS_URI, STRUCTURED_INPUT_URI)
        extensions = [CONTRACT_URI, *(uri for uri in drafts if uri in self.card.extensions)]
        headers = {"A2A-Extensions": ",".join(extensions), **grant.headers}
        interface, explain = self.card.interface, classify
        try:
            async with AsyncExitStack() as stack:
                if interface.binding == "GRPC":
                    _require_grpc()
                    from stretto.calling import channels

                    explain = channels.classify_grpc
                    channel = await channels.open_channel(self.network, interface.url, grant)
                    stack.push_async_callback(channel.close)
                    transport = channels.grpc_transport(channel, version)
                    propagate.inject(headers)
                else:
                    transport = http_transport(self.network, interface, version, grant)
                    if version == "1.0":  # The transports of 0.3 state their own.
                        headers["A2A-Version"] = version
                replies = request(transport, ClientCallContext(service_parameters=headers))
                async for reply in await stack.enter_async_context(aclosing(replies)):
                    yield reply
        except Exception as error:  # The SDK lets a bad reply out as almost any exception.
            fault = explain(error)
            raise replace(fault, message=grant.redact(fault.message)) from None


def _as_stream(request: _Request[_T]) -> _Stream[_T]:
    async def stream(transport: ClientTransport, context: ClientCallContext) -> AsyncGenerator[_T]:
        yield await request(transport, context)

    return stream


def _require_grpc() -> None:
    if not find_spec("grpc"):
        message = "It speaks only gRPC. Install stretto[grpc]."
        raise Fault(FailureClass.REFUSED, message, turned_away=True)
