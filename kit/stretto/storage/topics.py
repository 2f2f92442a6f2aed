"""Wakes those who wait for a commit, in this process and, on PostgreSQL, in the others."""

import asyncio
import logging
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, text

from stretto.storage.engines import POSTGRES_OPTIONS

RECONNECT_SECONDS = 0.5
_ANNOUNCE = text("SELECT pg_notify('stretto', note) FROM unnest(CAST(:notes AS text[])) AS note")

logger = logging.getLogger(__name__)


class Topics:
    def __init__(self) -> None:
        self._listeners: dict[str, set[asyncio.Event]] = {}
        self._sender = uuid.uuid4().hex

    @contextmanager
    def listen(self, topic: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        listeners = self._listeners.setdefault(topic, set())
        listeners.add(event)
        try:
            yield event
        finally:
            listeners.remove(event)
            if not listeners:
                del self._listeners[topic]

    def wake(self, topics: Iterable[str]) -> None:
        for topic in topics:
            for event in self._listeners.get(topic, ()):
                event.set()

    def announce(self, connection: Connection, topics: Iterable[str]) -> None:
        """Tell the other replicas, if and when this PostgreSQL transaction commits."""
        connection.execute(_ANNOUNCE, {"notes": [f"{self._sender} {topic}" for topic in topics]})

    async def relay(self, url: URL) -> None:
        """Pass on what other replicas announce, until cancelled."""
        import psycopg

        address = url.set(drivername="postgresql").render_as_string(hide_password=False)
        while True:
            try:
                async with await psycopg.AsyncConnection.connect(
                    address, autocommit=True, **POSTGRES_OPTIONS
                ) as connection:
                    await connection.execute("LISTEN stretto")
                    self.wake(self._listeners)  # Anything may have happened while we were away.
                    async for note in connection.notifies():
                        sender, _, topic = note.payload.partition(" ")
                        if sender != self._sender:
                            self.wake([topic])
            except psycopg.Error as error:
                logger.debug("Listening again after: %s", error)
            await asyncio.sleep(RECONNECT_SECONDS)
