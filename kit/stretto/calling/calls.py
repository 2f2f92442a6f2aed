"""The two things that a caller does with a call: follow it, and stop it."""

import asyncio
from collections.abc import AsyncGenerator

from stretto.calling import stopping
from stretto.calling.attempt import Attempt
from stretto.calling.call import Call, Pace
from stretto.calling.credentials import Credentials
from stretto.calling.feed import Feed
from stretto.calling.peer import Peer
from stretto.network import Network
from stretto.reports import Completed, Failed, Report, Stopped


class Calls:
    """Neither method raises for anything that an agent or the network does."""

    def __init__(
        self, network: Network, credentials: Credentials, *, pace: Pace | None = None
    ) -> None:
        self._network = network
        self._credentials = credentials
        self._pace = pace or Pace()
        self._speaks_older: set[str] = set()

    async def follow(self, call: Call) -> AsyncGenerator[Report]:
        """Yields `Accepted` and `Progressed`, then one `Completed`, `Failed`, `Paused` or `Parked`.

        It waits for an absent agent without end: cancel or close it at your own timeout. That
        leaves the remote task as it is.
        """
        feed = Feed(self._pace.progress)
        attempt = asyncio.create_task(Attempt(call, self._peer(call), feed).run())
        attempt.add_done_callback(lambda _: feed.close())
        try:
            while report := await feed.get():
                yield report
        finally:
            if attempt.cancel():
                await asyncio.wait([attempt])
        yield attempt.result()

    async def stop(self, call: Call, *, patience: float) -> Completed | Failed | Stopped:
        """Uses a finished result, or else cancels the task, trying for `patience` seconds."""
        return await stopping.stop(call, self._peer(call), patience)

    def _peer(self, call: Call) -> Peer:
        return Peer(
            call.card,
            call.skill,
            call.caller,
            self._network,
            self._credentials,
            self._pace,
            self._speaks_older,
        )
