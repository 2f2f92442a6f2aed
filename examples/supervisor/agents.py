"""Factors a number. What each round must split depends on what the last one found."""

from math import isqrt
from typing import Any

from pydantic import BaseModel

from stretto import Agent

supervisor = Agent("supervisor")
splitter = Agent("splitter")


class Number(BaseModel):
    number: int


class Split(Number):
    parts: list[int]
    """Empty for a prime."""


class Progress(Number):
    splits: list[Split]

    def leaves(self, number: int) -> list[int]:
        parts = next((split.parts for split in self.splits if split.number == number), [])
        return [leaf for part in parts for leaf in self.leaves(part)] or [number]


class Plan(BaseModel):
    steps: dict[str, Any]
    output: list[str]


@supervisor.skill("plan-factoring")
def plan_factoring(progress: Progress) -> Plan:
    """A step for each factor that nobody has looked at. No steps means that the work is done."""
    unseen = set(progress.leaves(progress.number)) - {split.number for split in progress.splits}
    steps = {f"n{n}": {"skill": "split-number", "data": {"number": n}} for n in sorted(unseen)}
    return Plan(steps=steps, output=["${{ steps." + name + ".data }}" for name in steps])


@supervisor.skill("report-factors")
def report_factors(progress: Progress) -> str:
    """The number as a product of primes."""
    return f"{progress.number} = {' * '.join(map(str, sorted(progress.leaves(progress.number))))}"


@splitter.skill("split-number")
def split_number(given: Number) -> Split:
    """The two factors that are closest to each other."""
    n = given.number
    factor = next((f for f in range(isqrt(n), 1, -1) if n % f == 0), None)
    return Split(number=n, parts=[factor, n // factor] if factor else [])
