"""What the roles of the team hand to each other."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from stretto_agents.findings import Findings

MAX_QUESTION_CHARS = 2_000

Question = Annotated[str, Field(min_length=1, max_length=MAX_QUESTION_CHARS)]


class Inquiry(BaseModel):
    """One line of inquiry: a question, and whether to seek its answer or the exceptions to it."""

    question: Question
    focus: Literal["answer", "exceptions"] = "answer"


class InquiryFindings(Findings):
    """The findings of one line of inquiry, with the best evidence first."""

    inquiry: Inquiry
