"""Conditions on an evaluation's figures, such as `team.quality >= solo.quality`."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from stretto_cli.command import CommandError
from stretto_cli.evaluation.summary import Summary

MEASURES = (
    *("quality", "gain", "trial_spread", "failures"),
    *("tools", "contracts", "quotes", "gaps", "p95", "tokens", "cost"),
)
_FIGURE = rf"[A-Za-z][\w-]*\.(?:{'|'.join(MEASURES)})"
_CONDITION = re.compile(rf"\s*({_FIGURE})\s*([<>]=)\s*({_FIGURE}|-?\d*\.?\d+)\s*")
_ROUNDING = 1e-9


class Condition(NamedTuple):
    left: str
    sign: str
    right: str

    @classmethod
    def read(cls, text: str) -> Self:
        if not (match := _CONDITION.fullmatch(text)):
            raise CommandError(
                f"{text!r} is not a condition. Write VARIANT.MEASURE >= or <= a number or another "
                f"such figure. The measures are {', '.join(MEASURES)}."
            )
        return cls(*match.groups())

    def __str__(self) -> str:
        return " ".join(self)

    def strangers(self, variants: Collection[str]) -> set[str]:
        """The variants that it names and that are not among these."""
        named = {side.partition(".")[0] for side in (self.left, self.right) if side[0].isalpha()}
        return named.difference(variants)

    def holds(self, summaries: Mapping[str, Summary]) -> bool:
        """A figure that could not be measured meets no condition."""

        def value(side: str) -> float | None:
            variant, _, measure = side.partition(".")
            return getattr(summaries[variant], measure) if side[0].isalpha() else float(side)

        left, right = value(self.left), value(self.right)
        if left is None or right is None:
            return False
        return (left - right if self.sign == ">=" else right - left) >= -_ROUNDING
