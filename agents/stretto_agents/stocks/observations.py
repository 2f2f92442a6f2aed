"""What the team's tools give, and how a role turns that into findings."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, Field, StringConstraints

from stretto import Role, Task, TaskError
from stretto_agents.findings import Claim, Confidence, Evidence, Findings, merge_claims, weakest

Symbol = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]
Outlook = Literal["bullish", "neutral", "bearish"]

UNNAMED = "The stock"
"""In place of a symbol that the caller did not give."""

SYMBOL_COLUMN = "symbol|ticker|stock code|code|instrument|证券代码|股票代码|代码|ts_code"
DATE_COLUMN = (
    "date|trade date|日期|交易日期|datum|data|fecha|datetime|timestamp|published|published at"
    "|pubdate|发布时间|发布日期|time|时间"
)


class Observation(BaseModel):
    """Figures and quotes, made by code. A model reads them and cannot alter them."""

    claims: list[Claim] = []
    evidence: list[Evidence] = []
    gaps: list[str] = []

    def __add__(self, other: "Observation") -> "Observation":
        return Observation(**{name: mine + getattr(other, name) for name, mine in self})

    def latest(self, predicate: str) -> Claim | None:
        found = (claim for claim in self.claims if claim.predicate == predicate)
        return max(found, key=lambda claim: claim.observed_at, default=None)

    def figure(self, predicate: str) -> float | None:
        claim = self.latest(predicate)
        return None if claim is None or isinstance(claim.value, str) else claim.value


class Assignment(BaseModel):
    """What an analyst is told."""

    symbol: Symbol | None = Field(default=None, description="By default, the message's text.")
    thesis: str = ""

    def symbol_for(self, task: Task) -> str:
        return self.symbol or ("" if task.data else task.text.strip()) or UNNAMED


class Judgement(BaseModel):
    conclusion: str = Field(min_length=1)
    confidence: Confidence


class View(Judgement):
    outlook: Outlook


J = TypeVar("J", bound=Judgement)


def claims_of(
    symbol: str, figures: dict[str, float | None], *, scope: str, source: str, tool: str, day: date
) -> list[Claim]:
    """A claim for each figure that is known, dated by its data and not by the clock."""
    about = {"subject": symbol, "scope": scope, "source": source, "source_tool": tool}
    return [
        Claim(predicate=name, value=float(f"{value:.10g}"), observed_at=start_of(day), **about)
        for name, value in figures.items()
        if value is not None
    ]


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def today() -> date:
    return datetime.now(UTC).date()


def same_symbol(one: str, other: str) -> bool:
    """Exports differ in case, in the name of the market, and in leading zeros."""
    market = r"^(?:\w+:|S[HZ](?=\d))|\.(?:US|SS|SH|SZ|HK)$"
    return len({re.sub(market, "", each.upper()).lstrip("0") for each in (one, other)}) == 1


def outlook_of(score: float) -> Outlook:
    return "bullish" if score > 0 else "bearish" if score < 0 else "neutral"


async def consult(
    role: Role[J],
    task: Task,
    request: object,
    tools: Sequence[Callable[[], Observation]],
    rules: Callable[[Observation], J],
    check: Callable[[J], object] | None = None,
) -> tuple[J, Findings]:
    """The role's judgement, and findings whose figures and quotes all come from its tools."""
    results: dict[str, Observation] = {}

    async def by_rules(use: Role.Tools) -> J:
        for tool in tools:
            if tool.__name__ in role.required:
                results[tool.__name__] = await use(tool)
            elif use.allows(tool.__name__):
                with suppress(TaskError):  # The runtime reports it as a gap.
                    results[tool.__name__] = await use(tool)
        return rules(sum(results.values(), Observation()))

    answer = await role.run(task, request, tools=tools, rules=by_rules, check=check)
    results |= {name: Observation(**result) for name, result in answer.results}
    seen = sum(results.values(), Observation(gaps=list(answer.gaps)))
    if (unused := [t.__name__ for t in tools if t.__name__ not in results]) and not answer.gaps:
        seen.gaps.append(f"The {role.name} did not use {', '.join(unused)}.")
    return answer.output, Findings(
        conclusion=answer.output.conclusion,
        evidence=seen.evidence,
        claims=merge_claims(seen.claims),
        gaps=list(dict.fromkeys(seen.gaps)),
        confidence=weakest([answer.output.confidence, "medium" if seen.gaps else "high"]),
        made_by=answer.made_by,
    )


def with_outlook(view: View, findings: Findings, symbol: str, *, role: str, scope: str) -> Findings:
    """The outlook becomes a claim too, as recent as the newest figure behind it."""
    newest = max((claim.observed_at for claim in findings.claims), default=start_of(today()))
    claim = Claim(
        subject=symbol,
        predicate="outlook",
        value=view.outlook,
        scope=scope,
        source=role,
        source_tool=findings.made_by,
        observed_at=newest,
    )
    return findings.model_copy(update={"claims": [*findings.claims, claim]})
