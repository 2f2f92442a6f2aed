"""Hands answers to people for grading, and sets their grades against the automatic ones."""

import csv
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import StatisticsError, correlation, fmean

from pydantic import BaseModel

from stretto_cli.command import CommandError
from stretto_cli.evaluation.grading import Trial
from stretto_cli.evaluation.suite import Suite

PASS_MARK = 0.5


class Calibration(BaseModel):
    graded: int
    unmatched: int
    """Grades of answers that these trials did not give."""
    agreement: float
    """The share of answers that both put on the same side of the pass mark."""
    bias: float
    """Automatic less given, on average."""
    correlation: float | None
    quality: dict[str, float]
    """Of each variant, by the given grades alone."""


def answer_id(trial: Trial) -> str:
    # It begins with a letter, or a spreadsheet might read it as a number.
    return "a" + hashlib.sha256(ascii((trial.case, trial.answer)).encode()).hexdigest()[:11]


def write_sheet(path: Path, suite: Suite, trials: Sequence[Trial]) -> None:
    """Each distinct answer once, without its variant or its automatic grade."""
    distinct = {answer_id(trial): trial for trial in trials if trial.case in suite.cases}
    with path.open("x", encoding="utf-8-sig", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["id", "case", "inputs", "answer", "grade"])
        for key, trial in sorted(distinct.items(), key=lambda pair: (pair[1].case, pair[0])):
            inputs = json.dumps(suite.cases[trial.case].inputs, ensure_ascii=False)
            is_formula = trial.answer.lstrip().startswith(("=", "+", "-", "@"))
            sheet.writerow([key, trial.case, inputs, "'" * is_formula + trial.answer, ""])


def read_grades(path: Path) -> dict[str, float]:
    grades = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        sheet = csv.DictReader(file, restval="")
        if not {"id", "grade"} <= set(sheet.fieldnames or ()):
            raise CommandError(f"{path} needs the columns id and grade, with commas between them.")
        for row in sheet:
            if text := row["grade"].strip():
                try:
                    grades[row["id"]] = grade = float(text)
                except ValueError:
                    grade = -1
                if not 0 <= grade <= 1:
                    raise CommandError(f"{path}:{sheet.line_num}: {text!r} is not from 0 to 1.")
    return grades


def calibrate(trials: Sequence[Trial], grades: dict[str, float]) -> Calibration | None:
    """`None` if no grade is of an answer that these trials gave."""
    graded = [trial for trial in trials if answer_id(trial) in grades]
    pairs = {answer_id(t): (t.quality, grades[answer_id(t)]) for t in graded}.values()
    if not pairs:
        return None
    try:
        related = correlation(*zip(*pairs, strict=True))
    except StatisticsError:  # Too few, or all alike.
        related = None
    return Calibration(
        graded=len(pairs),
        unmatched=len(grades) - len(pairs),
        agreement=fmean((ours >= PASS_MARK) == (given >= PASS_MARK) for ours, given in pairs),
        bias=fmean(ours - given for ours, given in pairs),
        correlation=related,
        quality={
            variant: fmean(grades[answer_id(t)] for t in graded if t.variant == variant)
            for variant in dict.fromkeys(trial.variant for trial in graded)
        },
    )
