"""A receiver of push notifications, on loopback."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, field

import h11

from stretto_conformance.exchanges import MAX_REPLY_BYTES

MAX_NOTIFICATIONS = 100
READ_SECONDS = 5


@dataclass(slots=True)
class Notification:
    authorization: str = ""
    body: bytearray = field(default_factory=bytearray)


@asynccontextmanager
async def webhook() -> AsyncIterator[tuple[str, asyncio.Queue[Notification]]]:
    """Its URL, and what has been posted to it."""
    received: asyncio.Queue[Notification] = asyncio.Queue(MAX_NOTIFICATIONS)

    async def take(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, h11.ProtocolError, asyncio.QueueFull):
            async with asyncio.timeout(READ_SECONDS):
                if notification := await _read(reader):
                    writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
                    received.put_nowait(notification)

    with closing(await asyncio.start_server(take, "127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/stretto-check", received


async def _read(reader: asyncio.StreamReader) -> Notification | None:
    connection, notification = h11.Connection(h11.SERVER), Notification()
    while len(notification.body) <= MAX_REPLY_BYTES:
        match connection.next_event():
            case h11.NEED_DATA:
                connection.receive_data(await reader.read(1 << 16))
            case h11.Request(method=b"POST", headers=headers):
                notification.authorization = (
                    dict(headers).get(b"authorization", b"").decode("latin-1")
                )
            case h11.Data(data=data):
                notification.body += data
            case h11.EndOfMessage():
                return notification
            case _:
                break
    return None
