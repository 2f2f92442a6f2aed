"""The advice as a Markdown report, in which nothing from a file or a model is markup."""

import re

from stretto_agents.findings import Claim, Findings

DISCLAIMER = "This is not financial advice."


def write_report(title: str, findings: Findings, views: dict[str, str], *, has_chart: bool) -> str:
    parts = [f"# {_text(title)}", *map(_text, findings.conclusion.split("\n\n"))]
    parts.append(f"Confidence: **{findings.confidence}**. Made by: {_text(findings.made_by)}.")
    if has_chart:
        parts.append("![Closing prices and their moving averages](chart.svg)")
    header = ["| Claim | Value | Scope | Date | Source |", "| --- | ---: | --- | --- | --- |"]
    sections = {
        "Views": [f"- **{step}**: {_text(view)}" for step, view in views.items()],
        "Gaps": [f"- {_text(gap)}" for gap in findings.gaps],
        "Claims": [*header, *map(_row, findings.claims)],
        "Evidence": [
            f"- “{_text(item.quote)}” ({_text(item.source)}, {_text(item.locator)})"
            for item in findings.evidence
        ],
    }
    parts += [f"## {name}\n\n" + "\n".join(lines) for name, lines in sections.items() if lines]
    return "\n\n".join(parts) + "\n"


def _row(claim: Claim) -> str:
    value = claim.value if isinstance(claim.value, str) else f"{round(claim.value, 3):,.15g}"
    name = claim.predicate + (" (disputed)" if claim.status == "disputed" else "")
    cells = name, value, claim.scope, f"{claim.observed_at:%Y-%m-%d}", claim.source
    return f"| {' | '.join(map(_text, cells))} |"


def _text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&|~#$]|:(?=//)", r"\\\g<0>", " ".join(words.split()))
