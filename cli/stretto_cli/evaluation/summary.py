"""The figures of each variant. Cases, not trials, are the sample: repeats of one case agree."""

import math
import random
from collections.abc import Iterable, Sequence
from statistics import fmean, pstdev

from pydantic import BaseModel

from stretto_cli.evaluation.grading import Trial

RESAMPLES = 2000


class Summary(BaseModel):
    runs: int
    quality: float
    interval: tuple[float, float]
    """Of the mean quality: 95%, by resampling cases."""
    gain: float
    """In quality, over the first variant on the same cases."""
    gain_interval: tuple[float, float]
    trial_spread: float
    """The standard deviation between trials of one case, averaged over cases."""
    by_fault: dict[str, float]
    failures: int
    tools: float | None
    contracts: float | None
    quotes: float | None
    gaps: float | None
    p95: float
    tokens: float
    cost: float
    made_by: list[str]


def summarize(trials: Sequence[Trial]) -> dict[str, Summary]:
    names = dict.fromkeys(trial.variant for trial in trials)
    variants = {name: [trial for trial in trials if trial.variant == name] for name in names}
    baseline = _by_case(next(iter(variants.values())))
    return {name: _summary(own, baseline) for name, own in variants.items()}


def _summary(trials: list[Trial], baseline: dict[str, list[float]]) -> Summary:
    cases = _by_case(trials)
    means = [fmean(qualities) for qualities in cases.values()]
    gains = [fmean(cases[case]) - fmean(baseline[case]) for case in cases]
    seconds = sorted(trial.seconds for trial in trials)
    return Summary(
        runs=len(trials),
        quality=fmean(means),
        interval=_interval(means),
        gain=fmean(gains),
        gain_interval=_interval(gains),
        trial_spread=fmean(pstdev(qualities) for qualities in cases.values()),
        by_fault={
            fault or "none": fmean(trial.quality for trial in trials if trial.fault == fault)
            for fault in sorted({trial.fault for trial in trials}, key=lambda name: name or "")
        },
        failures=sum(trial.failed for trial in trials),
        tools=_share(trial.tools for trial in trials),
        contracts=_share(trial.contracts for trial in trials),
        quotes=_share(trial.quotes for trial in trials),
        gaps=_share(trial.gaps for trial in trials),
        p95=seconds[math.ceil(0.95 * len(seconds)) - 1],
        tokens=fmean(trial.tokens for trial in trials),
        cost=fmean(trial.cost for trial in trials),
        made_by=sorted({trial.made_by for trial in trials if trial.made_by}),
    )


def _by_case(trials: Iterable[Trial]) -> dict[str, list[float]]:
    cases: dict[str, list[float]] = {}
    for trial in trials:
        cases.setdefault(trial.case, []).append(trial.quality)
    return cases


def _interval(values: list[float]) -> tuple[float, float]:
    dice = random.Random(0)
    means = sorted(fmean(dice.choices(values, k=len(values))) for _ in range(RESAMPLES))
    return means[RESAMPLES // 40], means[-1 - RESAMPLES // 40]


def _share(checks: Iterable[bool | None]) -> float | None:
    made = [check for check in checks if check is not None]
    return fmean(made) if made else None
