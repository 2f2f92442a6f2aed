"""What the roles of the team hand to each other."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from stretto_agents.findings import Evidence, Findings

MAX_QUESTION_CHARS = 2_000
TOOL_SECONDS = 600
"""The first search reads and indexes every source."""

Question = Annotated[str, Field(min_length=1, max_length=MAX_QUESTION_CHARS)]


class Request(BaseModel):
    question: Question


class Inquiry(BaseModel):
    """One line of inquiry: a question, and whether to seek its answer or the exceptions to it."""

    question: Question
    focus: Literal["answer", "exceptions"] = "answer"


class InquiryFindings(Findings):
    """The findings of one line of inquiry, with the best evidence first."""

    inquiry: Inquiry


class Objection(BaseModel):
    """Why a draft is sent back, and the quote that must go, if one is the cause."""

    reason: str
    evidence: Evidence | None = None
