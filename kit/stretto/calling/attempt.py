"""Gets one message to its agent at most once where that matters, and says how it ended."""

import asyncio
import re

from a2a.types.a2a_pb2 import Message
from a2a.utils.errors import TaskNotFoundError

from stretto.calling.call import Call
from stretto.calling.faults import Fault, lost
from stretto.calling.feed import Feed
from stretto.calling.messages import message_for
from stretto.calling.peer import Peer
from stretto.calling.remote import RemoteTask
from stretto.calling.search import find_task, has_message
from stretto.calling.watch import Watch
from stretto.contract import FailureClass
from stretto.network import ReplyTooLarge
from stretto.reports import Completed, Failed, Outcome, Parked, Paused

SEARCHES = 3
"""How often a lost task is looked for, since its message may still be on the way in."""


class Attempt:
    def __init__(self, call: Call, peer: Peer, feed: Feed) -> None:
        self._call = call
        self._peer = peer
        self._watch = Watch(call, peer, feed)
        self._delays = peer.pace.delays()
        self._doubt = call.delivery != "unsent" or call.task_id is not None
        """Whether anything but the send in hand may have set the agent to work."""

    async def run(self) -> Completed | Failed | Paused | Parked:
        call, watch = self._call, self._watch
        try:
            if call.task_id is None:
                await self._start()
            elif call.delivery != "delivered":
                await self._answer(call.task_id)
            await watch.until_settled()
            if watch.task.paused and not call.was_paused:
                await watch.hear_of_changes()
        except Fault as fault:
            return self._failed(fault)
        if watch.replied:
            return watch.task.output()
        if watch.parked:
            return Parked()
        if watch.task.paused:
            return watch.task.pause()
        return watch.task.result(first_send=not self._doubt)

    async def _start(self) -> None:
        call, message = self._call, self._message()
        if self._doubt and not call.deduplicated:
            if await self._find():
                return
            if call.side_effects:
                raise Fault(
                    FailureClass.TRANSIENT,
                    "The message may have arrived, but its task cannot be found. It was not sent "
                    "again, because the work has side effects.",
                )
        while fault := await self._send(message):
            if message.context_id and _refuses_context(fault):
                message.context_id = ""
                continue
            self._doubt |= not fault.turned_away
            if not (self._doubt and fault.away):
                raise fault
            if not call.deduplicated:
                if await self._find():
                    return
                raise fault
            await self._wait(fault)

    async def _answer(self, task_id: str) -> None:
        """The task is at this agent and nowhere else, so an agent that is away is waited for."""
        message = self._message()
        if self._call.delivery == "maybe" and await self._has_moved_on(task_id):
            return
        while fault := await self._send(message):
            if fault.away:
                await self._wait(fault)
            # A refusal may only mean that the task went on without us, after a sign-in.
            if await self._has_moved_on(task_id):
                return
            if not fault.away:
                raise fault

    async def _send(self, message: Message) -> Fault | None:
        """`None` once the message is known to have arrived."""
        watch = self._watch
        try:
            await watch.listen(self._peer.send(message))
        except Fault as fault:
            if fault.error is ReplyTooLarge:
                raise
            return None if watch.accepted else fault
        return None if watch.accepted or watch.replied else lost("the stream ended with no event")

    async def _find(self) -> bool:
        for _ in range(SEARCHES):
            try:
                if task_id := await find_task(self._peer, self._call):
                    self._watch.task.id = task_id
                    return True
            except Fault as fault:
                if not fault.away:
                    break
            await self._wait()
        return False

    async def _has_moved_on(self, task_id: str) -> bool:
        """Whether the task has our answer, or no longer waits for it."""
        snapshot = None
        while snapshot is None:
            try:
                snapshot = await self._peer.get(task_id, history=True)
            except Fault as fault:
                if not fault.away:
                    raise
                await self._wait(fault)
        task, pause = RemoteTask(None, None), self._call.answering
        task.replace(snapshot)
        waiting = task.paused and (pause is None or pause.key == task.pause_key)
        return has_message(snapshot, self._call.message_id) or not waiting

    def _message(self) -> Message:
        try:
            return message_for(self._call)
        except ValueError as error:
            raise Fault(FailureClass.CONTRACT, f"Not sent: {error}", turned_away=True) from None

    async def _wait(self, fault: Fault | None = None) -> None:
        await asyncio.sleep(max(next(self._delays), (fault and fault.retry_after) or 0))

    def _failed(self, fault: Fault) -> Failed:
        task, failure, message = self._watch.task, fault.failure, fault.message
        if task.id and fault.no_such_task:
            failure, message = FailureClass.TRANSIENT, f"It no longer knows task {task.id}."
        proven = fault.turned_away and not self._doubt and not task.id
        return Failed(
            failure=failure,
            message=f"Agent {self._call.card.name!r}: {message}",
            outcome=Outcome.NOT_STARTED if proven else Outcome.UNKNOWN,
            retry_after=fault.retry_after,
            receipt=task.receipt,
        )


def _refuses_context(fault: Fault) -> bool:
    """A2A lets a server refuse a client's context, but gives that refusal no error of its own."""
    named = fault.error is TaskNotFoundError or re.search("context", fault.message, re.IGNORECASE)
    return fault.turned_away and not fault.away and bool(named)
