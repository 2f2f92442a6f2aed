"""What can be wrong with the stand-in. A check's id is a fault too: it breaks that one rule."""

from collections.abc import Iterable

from stretto_conformance.checks import CHECKS
from stretto_conformance.target import Probes
from stretto_conformance.vocabulary import Error

FAULTS = {
    "drops-streams": "closes each stream after its first event; the task goes on",
    "stalls": "leaves each task WORKING until it is canceled",
    "repeats-events": "sends each update of a stream twice",
    "throttles": "answers every other call with 429 and Retry-After",
    "forgets-tasks": "loses each task once it has started it",
    "hangs": "never answers a call",
    "answers-html": "answers each call with a web page",
    "streams-for-ever": "repeats WORKING without end in each stream",
    # The specification allows these.
    "no-streaming": "declares no streaming",
    "no-push": "declares no push notifications",
    "no-extended-card": "declares no extended card",
    "requires-extension": "requires an extension",
    "answers-with-messages": "answers with a message, and keeps no task",
}

PROBES = Probes(completes="hello", asks="ask", answer="blue", runs_long="long", needs_auth="auth")


def known(faults: Iterable[str]) -> frozenset[str]:
    chosen = frozenset(faults)
    if unknown := chosen - FAULTS.keys() - {check.id for check in CHECKS}:
        raise ValueError(
            f"There is no fault {min(unknown)}. Give a check's id, or one of: {', '.join(FAULTS)}."
        )
    return chosen


class Refusal(Exception):
    def __init__(self, error: Error) -> None:
        super().__init__(error.reason.replace("_", " ").capitalize())
        self.error = error
