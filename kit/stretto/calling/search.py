"""Finds the task that a message started, when its id never reached us."""

from a2a.types.a2a_pb2 import Task

from stretto.calling.call import Call
from stretto.calling.peer import Peer

MAX_PAGES = 5
MAX_OPENED = 10
"""How many tasks listed without their history are fetched to read it."""


def has_message(task: Task, message_id: str) -> bool:
    return any(message.message_id == message_id for message in task.history)


async def find_task(peer: Peer, call: Call) -> str | None:
    """`None` is no proof that the message did not arrive: it may be on its way, or forgotten."""
    # An agent that refused our context has put the task in one of its own.
    for context_id in dict.fromkeys([call.context_id, None]):
        page_token, opened = "", 0
        for _ in range(MAX_PAGES if context_id else 1):
            page = await peer.list(context_id, page_token)
            for task in page.tasks:
                if context_id and not task.history and opened < MAX_OPENED:
                    opened += 1
                    task = await peer.get(task.id, history=True)
                # A conversation's tasks share a context, so only the message tells them apart.
                if has_message(task, call.message_id):
                    return task.id
            if not (page_token := page.next_page_token):
                break
    return None
