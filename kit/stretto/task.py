"""What a skill can know and do about the task that it is working on."""

import hashlib
import inspect
import json
import mimetypes
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from pydantic import BaseModel, TypeAdapter, ValidationError

from stretto.contract import Contract
from stretto.identity import Caller
from stretto.reports import FilePart
from stretto.serving.files import File, is_relative
from stretto.serving.messages import violations_in
from stretto.serving.passes import Pass
from stretto.serving.pauses import Pause

T = TypeVar("T")

# Work inside `once` is skipped on later passes, so its pauses are counted apart from the rest.
_inside: ContextVar[str] = ContextVar("inside_once", default="")


class Task:
    """One task, as its skill sees it.

    A pause ends the call and holds nothing. On resumption, as after a crash, the function runs
    again from the top, and `ask` and `once` return what they recorded.
    """

    def __init__(self, current: Pass) -> None:
        self._pass = current
        self._pauses: Counter[str] = Counter()

    @property
    def id(self) -> str:
        return self._pass.journal.id

    @property
    def context_id(self) -> str:
        return self._pass.journal.context_id

    @property
    def caller(self) -> Caller:
        return self._pass.origin.caller

    @property
    def contract(self) -> Contract:
        """The terms that the caller set: deadline, budget, tools and so on."""
        return self._pass.origin.contract

    @property
    def idempotency_key(self) -> str:
        """For outside systems: the caller's name for this work, or else the task's id."""
        return self.contract.idempotency_key or self.id

    @property
    def text(self) -> str:
        """The text of the message that started the task, also when its input is a model."""
        return self._pass.input.text

    @property
    def data(self) -> Any:
        """The data of the message that started the task, or `None`."""
        return self._pass.input.data

    @property
    def files(self) -> Sequence[File]:
        """Local copies of the files given, each with `name`, `label`, `media_type` and `path`."""
        return self._pass.files

    @overload
    async def ask(self, text: str, *, data: Any = None) -> str: ...
    @overload
    async def ask(self, text: str, expects: type[T], *, data: Any = None) -> T: ...
    @overload
    async def ask(self, text: str, expects: object, *, data: Any = None) -> Any: ...

    async def ask(self, text: str, expects: object = None, *, data: Any = None) -> Any:
        """Pause in INPUT_REQUIRED; on later passes, return the recorded answer.

        `expects` is a type or a JSON Schema, and the question is repeated until an answer fits.
        `data` goes with the question. An answer belongs to its question's words: a question that
        comes out differently on a later pass is asked anew.
        """
        typed = expects is not None and not isinstance(expects, dict)
        adapter = TypeAdapter[Any](cast(Any, expects)) if typed else None
        schema = adapter.json_schema() if adapter else cast("dict[str, Any] | None", expects)
        pause = Pause(key=self._key("ask", text, data), text=text, data=data, schema=schema)
        value = pause.value_of(self._pass.ask(pause))
        try:
            return adapter.validate_json(json.dumps(value)) if adapter else value
        except ValidationError as error:
            self._pass.pause(replace(pause, violations=violations_in(error)))

    async def once(self, name: str, work: Callable[[], Awaitable[T] | T]) -> T:
        """Await `work()` and record its result, JSON or a pydantic model; later, return that.

        A kill before the record repeats the work, so hand `idempotency_key` to the outside system.
        """

        async def perform() -> Any:
            token = _inside.set(name)
            try:
                return _freeze(await _awaited(work()))
            finally:
                _inside.reset(token)

        return cast(T, _thaw(await self._pass.once(f"once:{name}", perform)))

    async def authorize(
        self, text: str, url: str | None, check: Callable[[], Awaitable[T | None] | T | None]
    ) -> T:
        """Pause in AUTH_REQUIRED until `check()` gives a credential, which is never recorded.

        The task looks again by itself, ever less often, and whenever a message reaches it.
        """
        key = self._key("authorize")
        credential = await _awaited(check())
        if not credential:
            self._pass.pause(Pause(key=key, kind="auth", text=text, url=url, look_again=True))
        await self._pass.resume(key)
        return credential

    async def progress(self, text: str) -> None:
        """Show a status line."""
        await self._pass.progress(text)

    async def write(self, text: str) -> None:
        """Stream the next piece of the result. A new pass replaces what an earlier one wrote."""
        await self._pass.write(text)

    async def attach(
        self,
        name: str,
        content: bytes | str | Path,
        media_type: str | None = None,
        label: str | None = None,
    ) -> None:
        """Add a file to the result, in place of any of that name. A `str` is the file's text."""
        if not is_relative(name):
            raise ValueError(f"An attachment's name is a relative path, and {name!r} is not.")
        fallback = "text/plain" if isinstance(content, str) else "application/octet-stream"
        media_type = media_type or mimetypes.guess_type(name)[0] or fallback
        file = FilePart(name=name, media_type=media_type, label=label)
        await self._pass.attach(file, content.encode() if isinstance(content, str) else content)

    def _key(self, *words: Any) -> str:
        question = json.dumps([_inside.get(), *words], sort_keys=True)
        digest = hashlib.sha256(question.encode()).hexdigest()[:16]
        self._pauses[digest] += 1
        return f"{digest}-{self._pauses[digest]}"


def pass_of(task: Task) -> Pass:
    """The inside of a task, for Stretto's own packages."""
    return task._pass


async def _awaited(value: Awaitable[T] | T) -> T:
    return await value if inspect.isawaitable(value) else value


def _freeze(result: object) -> dict[str, Any]:
    if isinstance(result, BaseModel):
        value = result.model_dump(mode="json", by_alias=True, round_trip=True)
        return {"model": _name(type(result)), "value": value}
    return {"value": json.loads(json.dumps(result))}


def _thaw(frozen: dict[str, Any]) -> Any:
    # From text, so that a skill that changes the result cannot change the record.
    text = json.dumps(frozen["value"])
    if "model" not in frozen:
        return json.loads(text)
    # Only a class that is already loaded: a stored name must not be able to import anything.
    models = [model for model in _descendants(BaseModel) if _name(model) == frozen["model"]]
    if not models:
        raise LookupError(f"A result was recorded as {frozen['model']}, which is not imported.")
    return models[-1].model_validate_json(text)


def _name(model: type) -> str:
    return f"{model.__module__}:{model.__qualname__}"


def _descendants(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    for child in model.__subclasses__():
        yield child
        yield from _descendants(child)
