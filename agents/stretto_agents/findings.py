"""`Findings`, the one shape that every bundled role delivers, and the rule for conflicts."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal, get_args

from pydantic import AwareDatetime, BaseModel, Field

Confidence = Literal["low", "medium", "high"]
_LEVELS: tuple[Confidence, ...] = get_args(Confidence)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Evidence(BaseModel):
    """Words that stand in a source, and where."""

    source: str
    quote: str
    locator: str = ""
    observed_at: AwareDatetime = Field(default_factory=_now)


class Claim(BaseModel):
    """One value of one thing. `scope` is where or when it holds; `source` is who says so."""

    subject: str
    predicate: str
    value: bool | int | float | str
    scope: str = ""
    source: str = ""
    source_tool: str
    observed_at: AwareDatetime = Field(default_factory=_now)
    status: Literal["observed", "disputed"] = "observed"


class Findings(BaseModel):
    """A conclusion, what it rests on, and what is missing."""

    conclusion: str
    evidence: list[Evidence] = []
    claims: list[Claim] = []
    gaps: list[str] = []
    confidence: Confidence = "low"
    made_by: str = Field(default="rules", description='"rules", or the provider and model.')


def conflicts(claims: Iterable[Claim]) -> list[list[Claim]]:
    """The groups of claims that share subject, predicate and scope, and differ in value."""
    groups: defaultdict[tuple[str, str, str], list[Claim]] = defaultdict(list)
    for claim in claims:
        groups[_topic(claim)].append(claim)
    return [group for group in groups.values() if len({claim.value for claim in group}) > 1]


def merge_claims(claims: Iterable[Claim]) -> list[Claim]:
    """Drop what one source says twice. Keep every side of a conflict, marked as disputed."""
    distinct = {(_topic(claim), claim.value, claim.source): claim for claim in claims}.values()
    disputed = {_topic(group[0]) for group in conflicts(distinct)}
    return [
        claim.model_copy(update={"status": "disputed" if _topic(claim) in disputed else "observed"})
        for claim in distinct
    ]


def weakest(levels: Iterable[Confidence]) -> Confidence:
    """The lowest of the levels; `low` if there are none."""
    return min(levels, key=_LEVELS.index, default=_LEVELS[0])


def _topic(claim: Claim) -> tuple[str, str, str]:
    return claim.subject, claim.predicate, claim.scope
