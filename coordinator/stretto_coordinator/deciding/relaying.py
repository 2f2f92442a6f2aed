"""How an approval travels between coordinators.

A2A knows only INPUT_REQUIRED, so the inner coordinator asks for a `Ruling`, and its schema says
what is being decided. An outer one shows that as the approval it is. Any other client just answers.
"""

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from stretto.reports import Paused
from stretto_coordinator.deciding.records import Question

_KEYWORD = "x-stretto-ruling"
RULED_KINDS = ("approval", "unknown_outcome")


class Ruling(BaseModel):
    verdict: Literal["approve", "deny", "answer"]
    value: Any = None
    """The changed data, the reason for a denial, or the result."""
    by: str | None = None
    proof: str | None = None
    """A token for the person who decided, addressed to this question alone."""


class _Matter(BaseModel):
    kind: Literal["approval", "unknown_outcome"]
    audience: str
    scope: str | None = None
    parameters: dict[str, Any] | None = None


def audience_of(run_id: str, question: Question) -> str:
    return f"urn:stretto:question:{run_id}:{question.id}"


def ruling_schema(run_id: str, question: Question) -> dict[str, Any]:
    verdicts = ["approve", "deny", *(["answer"] if question.kind == "unknown_outcome" else [])]
    matter = {
        "kind": question.kind,
        "audience": audience_of(run_id, question),
        "scope": question.scope,
        "parameters": question.schema,
    }
    return {
        "type": "object",
        "properties": {"verdict": {"enum": verdicts}, "value": {}},
        "required": ["verdict"],
        _KEYWORD: matter,
    }


def matter_of(pause: Paused) -> _Matter | None:
    try:
        matter = _Matter.model_validate((pause.schema or {}).get(_KEYWORD))
    except ValidationError:
        return None
    # A proof addressed to anything else would be a token for that service.
    return matter if matter.audience.startswith("urn:stretto:question:") else None
