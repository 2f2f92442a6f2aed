"""What an evaluation found, as JSON and as tables."""

from collections.abc import Iterator

from pydantic import BaseModel, Field
from rich.text import Text

from stretto_cli.evaluation.calibration import Calibration
from stretto_cli.evaluation.grading import Trial
from stretto_cli.evaluation.summary import Summary
from stretto_cli.output import styled, table


class Results(BaseModel):
    suite: str
    passed: bool
    gate: dict[str, bool]
    variants: dict[str, Summary]
    calibration: Calibration | None
    trials: list[Trial] = Field(min_length=1)


def explain(results: Results) -> Iterator[str | Text]:
    variants = results.variants
    first = next(iter(variants))
    yield from table(
        [
            "variant",
            "quality (95%)",
            f"over {first} (95%)",
            "spread",
            "failed",
            "p95",
            "tokens",
            "cost",
        ],
        [
            [
                name,
                "{:.2f} ({:.2f} to {:.2f})".format(each.quality, *each.interval),
                "{:+.2f} ({:+.2f} to {:+.2f})".format(each.gain, *each.gain_interval),
                f"{each.trial_spread:.2f}",
                f"{each.failures}/{each.runs}",
                f"{each.p95:.2f} s",
                f"{each.tokens:.0f}",
                f"${each.cost:.4f}",
            ]
            for name, each in variants.items()
        ],
        "",
    )
    yield ""
    checks, faults = ("tools", "contracts", "quotes", "gaps"), variants[first].by_fault
    yield from table(
        ["variant", *checks, *(f"fault: {fault}" for fault in faults)],
        [
            [
                name,
                *(_percent(getattr(each, check)) for check in checks),
                *(f"{each.by_fault[fault]:.2f}" for fault in faults),
            ]
            for name, each in variants.items()
        ],
        "",
    )
    yield ""
    if makers := sorted({maker for each in variants.values() for maker in each.made_by}):
        yield f"Made by: {'; '.join(makers)}"
    if given := results.calibration:
        related = "none" if given.correlation is None else f"{given.correlation:.2f}"
        yield (
            f"Against {given.graded} given grades: agreement {given.agreement:.0%}, "
            f"bias {given.bias:+.2f}, correlation {related}"
        )
        yield "By those grades: " + ", ".join(f"{k} {v:.2f}" for k, v in given.quality.items())
    for condition, holds in results.gate.items():
        yield styled(f"{'met' if holds else 'NOT MET'}: {condition}", "green" if holds else "red")


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"
