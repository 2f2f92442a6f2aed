"""The tools as a model sees them, and its calls of them, each recorded for later passes."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import json_repair
from pydantic import ValidationError
from pydantic_ai.messages import ToolCallPart, ToolReturnPart
from pydantic_ai.tools import Tool, ToolDefinition
from pydantic_core import to_jsonable_python

from stretto.errors import TaskError
from stretto.models.mcp import McpServer
from stretto.models.output import faults_in
from stretto.models.toolbox import Toolbox, as_text
from stretto.task import Task

MAX_CALLS_PER_REPLY = 16
MAX_RESULT_CHARS = 1_000_000

_Validate = Callable[[dict[str, Any]], dict[str, Any]]


class Offers:
    """Only what the contract allows is offered, and only what is offered can be called."""

    def __init__(self, task: Task, toolbox: Toolbox) -> None:
        self.definitions: list[ToolDefinition] = []
        self.results: list[tuple[str, Any]] = []
        self._task, self._toolbox = task, toolbox
        self._tools: dict[str, tuple[Callable[..., Any], _Validate]] = {}

    async def add(self, source: Callable[..., Any] | McpServer, key: str) -> None:
        if not isinstance(source, McpServer):
            tool = Tool[None](source, takes_ctx=False)
            self._offer(tool.tool_def, source, tool.function_schema.validator.validate_python)
            return
        listed: list[dict[str, Any]] = await self._task.once(key, partial(self._list, source))
        for each in listed:
            definition = ToolDefinition(
                name=each["name"],
                description=each["description"],
                parameters_json_schema=each["parameters"],
            )
            self._offer(definition, source.tool(each["name"]), dict)

    async def answer(self, calls: Sequence[ToolCallPart], key: str) -> list[ToolReturnPart]:
        parts = []
        for number, call in enumerate(calls):
            name = call.tool_name
            ended: dict[str, Any] = await self._task.once(
                f"{key}:{number}", partial(self._perform, call, number)
            )
            if "result" in ended:
                self._toolbox.note(name, None)
                self.results.append((name, ended["result"]))
                parts.append(ToolReturnPart(name, as_text(ended["result"]), call.tool_call_id))
                continue
            if name in self._tools:
                self._toolbox.note(name, TaskError(ended["error"], **ended["kind"]))
            parts.append(ToolReturnPart(name, ended["error"], call.tool_call_id, outcome="failed"))
        return parts

    def _offer(self, tool: ToolDefinition, call: Callable[..., Any], validate: _Validate) -> None:
        if tool.name in self._tools:
            raise TaskError(f"The role has two tools named {tool.name}. Rename or drop one.")
        if self._toolbox.allows(tool.name):
            self.definitions.append(tool)
            self._tools[tool.name] = call, validate

    async def _list(self, server: McpServer) -> list[dict[str, Any]]:
        try:
            return await asyncio.wait_for(server.tools(), self._toolbox.timeout)
        except TimeoutError:
            late = f"An MCP server did not list its tools within {self._toolbox.timeout:g} s."
            raise TaskError(late, failure="timeout", retryable=True) from None

    async def _perform(self, call: ToolCallPart, number: int) -> dict[str, Any]:
        try:
            function, arguments = self._admit(call, number)
            result = await self._toolbox(function, **arguments)
            result = to_jsonable_python(result, serialize_unknown=True)
            if len(as_text(result)) > MAX_RESULT_CHARS:
                raise self._mistake(call, f"gave over {MAX_RESULT_CHARS:,} characters.")
        except TaskError as error:
            kind = {"failure": error.failure.value, "retryable": error.retryable}
            return {"error": str(error), "kind": kind}
        return {"result": result}

    def _admit(self, call: ToolCallPart, number: int) -> tuple[Callable[..., Any], dict[str, Any]]:
        if call.tool_name not in self._tools:
            raise self._mistake(call, f"is not on offer. Use one of: {', '.join(self._tools)}.")
        if number >= MAX_CALLS_PER_REPLY:
            raise self._mistake(call, f"was not run: a reply may make {MAX_CALLS_PER_REPLY} calls.")
        function, validate = self._tools[call.tool_name]
        arguments = json_repair.loads(as_text(call.args or {}))
        if not isinstance(arguments, dict):
            raise self._mistake(call, "takes a JSON object.")
        try:
            return function, validate(arguments)
        except ValidationError as error:
            raise self._mistake(call, f"was given wrong arguments. {faults_in(error)}") from None

    def _mistake(self, call: ToolCallPart, what: str) -> TaskError:
        self._toolbox.count_error()
        return TaskError(f"The tool {call.tool_name} {what}", failure="quality")
