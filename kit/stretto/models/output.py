"""Asks a model for structured output, and reads what it sends."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import json_repair
from pydantic import BaseModel, ValidationError
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from stretto.models.toolbox import as_text

T = TypeVar("T", bound=BaseModel)

FINAL = "final_result"
MAX_FAULTS_SHOWN = 10


def parameters_for(
    model: Model, output: type[BaseModel], tools: Sequence[ToolDefinition], *, may_end: bool
) -> ModelRequestParameters:
    """With no tools, the provider's own JSON Schema mode if it has one.

    Beside tools the schema is one more tool: a local server that holds its reply to a schema
    leaves the model no way to call anything.
    """
    schema = output.model_json_schema()
    if not tools:
        return ModelRequestParameters(
            output_mode="native"
            if model.profile.get("supports_json_schema_output")
            else "prompted",
            output_object=OutputObjectDefinition(schema, name=FINAL),
        )
    if not may_end:
        return ModelRequestParameters(function_tools=list(tools))
    final = ToolDefinition(
        name=FINAL, description="Give your answer.", parameters_json_schema=schema, kind="output"
    )
    return ModelRequestParameters(
        function_tools=list(tools), output_mode="tool", output_tools=[final]
    )


def read_output(response: ModelResponse, output: type[T], check: Callable[[T], object] | None) -> T:
    """Raises `ValueError` with what the model should put right."""
    if response.finish_reason == "length":
        # Repair would close the brackets, and pass off the first half of an answer as the whole.
        raise ValueError("It was cut off at the limit on tokens. Be briefer.")
    given = (call.args for call in response.tool_calls if call.tool_name == FINAL)
    text = as_text(next(given, None) or response.text or "")
    try:
        found = output.model_validate_json(json_repair.repair_json(text) or "null")
    except ValidationError as error:
        raise ValueError(faults_in(error)) from None
    if check:
        check(found)
    return found


def faults_in(error: ValidationError) -> str:
    faults = error.errors()[:MAX_FAULTS_SHOWN]
    return "; ".join(f"{'.'.join(map(str, f['loc'])) or 'JSON'}: {f['msg']}" for f in faults) + "."
