"""Our picture of a task that another agent holds, put together from snapshots and events."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from a2a.types import a2a_pb2 as pb

from stretto import wire
from stretto.calling.faults import MAX_QUOTE
from stretto.contract import FailureClass, Receipt
from stretto.reports import Completed, Failed, Outcome, Paused
from stretto_cards import STRUCTURED_INPUT_URI
from stretto_cards.urls import is_http_url

_PAUSED = (pb.TASK_STATE_INPUT_REQUIRED, pb.TASK_STATE_AUTH_REQUIRED)
_ENDED = (
    pb.TASK_STATE_COMPLETED,
    pb.TASK_STATE_FAILED,
    pb.TASK_STATE_CANCELED,
    pb.TASK_STATE_REJECTED,
)
_LINK = re.compile(r"https?://[^\s<>\"]*[^\s<>\".,;:!?)\]']")


class RemoteTask:
    def __init__(self, task_id: str | None, context_id: str | None) -> None:
        self.id = task_id or ""
        self.context_id = context_id or ""
        self.status = pb.TaskStatus()
        self.receipt: Receipt | None = None
        self._artifacts: dict[str, list[pb.Part]] = {}
        self._closed: set[str] = set()
        self._said: Sequence[pb.Part] = ()

    def replace(self, task: pb.Task) -> None:
        """Takes a snapshot as the whole truth."""
        self._artifacts, self._closed = _by_id(task.artifacts), set()
        self._update(task.id, task.context_id, task.status)

    def apply(self, event: pb.StreamResponse) -> None:
        match event.WhichOneof("payload"):
            case "task":
                self._artifacts |= _by_id(event.task.artifacts)
                self._update(event.task.id, event.task.context_id, event.task.status)
            case "status_update":
                update = event.status_update
                self._update(update.task_id, update.context_id, update.status)
            case "artifact_update":
                self._add_chunk(event.artifact_update)
            case "message":
                self._said = event.message.parts
                self.receipt = wire.receipt_from(event.message.metadata) or self.receipt

    @property
    def ended(self) -> bool:
        return self.status.state in _ENDED

    @property
    def paused(self) -> bool:
        return self.status.state in _PAUSED

    @property
    def status_text(self) -> str:
        return _text(self.status.message.parts, "\n")

    @property
    def position(self) -> tuple[int, str, int]:
        """Changes when the task makes progress, and not when it only shows life."""
        return self.status.state, self.status_text, sum(map(len, self._artifacts.values()))

    @property
    def pause_key(self) -> str:
        # Some agents stamp a status anew each time they show it, and some reuse a message's id.
        message = self.status.message
        mark: object = self.status.timestamp.ToMilliseconds()
        if self.status.HasField("message"):
            data = [wire.from_value(part.data) for part in message.parts]
            mark = [message.message_id, self.status_text, data]
        return hashlib.sha256(json.dumps([self.status.state, mark]).encode()).hexdigest()[:32]

    def pause(self) -> Paused:
        request: dict[str, Any] = {}
        schema, others = None, []
        for part in self.status.message.parts:
            tag = wire.extension(part.metadata, STRUCTURED_INPUT_URI)
            if tag.get("type") == "input_schema":
                request, schema = tag, wire.from_struct(part.data.struct_value)
            else:
                others.append(part)
        data = _data(others, exact=False)
        auth = self.status.state == pb.TASK_STATE_AUTH_REQUIRED
        return Paused(
            kind="auth" if auth else "input",
            text=self.status_text,
            key=self.pause_key,
            schema=schema,
            data=data,
            url=_link(others, data, self.status_text) if auth else None,
            request_id=_string(request.get("id")),
            answer_from=_string(request.get("answer_from")),
            receipt=self.receipt,
        )

    def result(self, *, first_send: bool) -> Completed | Failed:
        """`first_send` says that no other message of ours can have started this work."""
        state, receipt = self.status.state, self.receipt
        if state == pb.TASK_STATE_COMPLETED:
            return self.output()
        failure, outcome = FailureClass.AGENT, Outcome.REPORTED
        if state == pb.TASK_STATE_CANCELED:
            outcome = Outcome.UNKNOWN
        elif state == pb.TASK_STATE_REJECTED:
            failure, outcome = FailureClass.REFUSED, Outcome.NOT_STARTED if first_send else outcome
        name = pb.TaskState.Name(state).removeprefix("TASK_STATE_")
        reason = self.status_text[:MAX_QUOTE] or "no reason given"
        return Failed(
            failure=(receipt and receipt.failure) or failure,
            message=f"{reason} (task {self.id} is {name})",
            outcome=outcome,
            retryable=bool(receipt and receipt.retryable),
            receipt=receipt,
        )

    def output(self) -> Completed | Failed:
        """The artifacts or, without any, the agent's last words."""
        parts = [part for artifact in self._artifacts.values() for part in artifact]
        text = "\n\n".join(filter(None, (_text(each, "") for each in self._artifacts.values())))
        if not parts:
            parts = list(self.status.message.parts or self._said)
            text = _text(parts, "\n")
        try:
            data = _data(parts, exact=True)
        except wire.WireError as error:
            return Failed(
                failure=FailureClass.CONTRACT,
                message=f"In the result, {error}",
                outcome=Outcome.UNKNOWN,
                receipt=self.receipt,
            )
        files = dict.fromkeys(filter(None, map(wire.file_from_part, parts)))
        return Completed(text=text, data=data, files=tuple(files), receipt=self.receipt)

    def _update(self, task_id: str, context_id: str, status: pb.TaskStatus) -> None:
        self.id = self.id or task_id
        self.context_id = context_id or self.context_id
        self.status = status
        self.receipt = wire.receipt_from(status.message.metadata) or self.receipt

    def _add_chunk(self, chunk: pb.TaskArtifactUpdateEvent) -> None:
        self.id = self.id or chunk.task_id
        self.context_id = chunk.context_id or self.context_id
        name = chunk.artifact.artifact_id
        if not chunk.append:
            self._artifacts[name] = list(chunk.artifact.parts)
            self._closed.discard(name)
        elif name not in self._closed:  # After the last chunk, another can only be a repeat.
            self._artifacts.setdefault(name, []).extend(chunk.artifact.parts)
        if chunk.append and chunk.last_chunk:
            self._closed.add(name)


def _by_id(artifacts: Iterable[pb.Artifact]) -> dict[str, list[pb.Part]]:
    """Some servers store each chunk, or each repeat, as another artifact with the same id."""
    copies: dict[str, list[pb.Artifact]] = {}
    for artifact in artifacts:
        copies.setdefault(artifact.artifact_id, []).append(artifact)
    return {
        name: [
            part
            for piece in (pieces[:1] if all(p == pieces[0] for p in pieces[1:]) else pieces)
            for part in piece.parts
        ]
        for name, pieces in copies.items()
    }


def _text(parts: Iterable[pb.Part], separator: str) -> str:
    return separator.join(part.text for part in parts if part.text)


def _data(parts: Iterable[pb.Part], *, exact: bool) -> Any:
    """The one data part's value, or a list when there are several."""
    values = [wire.from_value(part.data, exact=exact) for part in parts if part.HasField("data")]
    return values[0] if len(values) == 1 else values or None


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _link(parts: Iterable[pb.Part], data: Any, text: str) -> str | None:
    """Where to sign in. A2A has no field for it, and a person will click it, so only HTTP(S)."""
    fields = data if isinstance(data, dict) else {}
    candidates = [
        fields.get("url"),
        *(part.url for part in parts),
        *_LINK.findall(text),
        *fields.values(),
    ]
    return next((url for url in candidates if isinstance(url, str) and is_http_url(url)), None)
