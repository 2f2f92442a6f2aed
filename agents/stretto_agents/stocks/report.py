"""The advice as a Markdown report, in which nothing from a file or a model is markup."""

from stretto_agents.findings import Claim, Findings
from stretto_agents.markdown import escaped

DISCLAIMER = "This is not financial advice."


def write_report(title: str, findings: Findings, views: dict[str, str], *, has_chart: bool) -> str:
    parts = [f"# {escaped(title)}", *map(escaped, findings.conclusion.split("\n\n"))]
    parts.append(f"Confidence: **{findings.confidence}**. Made by: {escaped(findings.made_by)}.")
    if has_chart:
        parts.append("![Closing prices and their moving averages](chart.svg)")
    header = ["| Claim | Value | Scope | Date | Source |", "| --- | ---: | --- | --- | --- |"]
    sections = {
        "Views": [f"- **{step}**: {escaped(view)}" for step, view in views.items()],
        "Gaps": [f"- {escaped(gap)}" for gap in findings.gaps],
        "Claims": [*header, *map(_row, findings.claims)],
        "Evidence": [
            f"- “{escaped(item.quote)}” ({escaped(item.source)}, {escaped(item.locator)})"
            for item in findings.evidence
        ],
    }
    parts += [f"## {name}\n\n" + "\n".join(lines) for name, lines in sections.items() if lines]
    return "\n\n".join(parts) + "\n"


def _row(claim: Claim) -> str:
    value = claim.value if isinstance(claim.value, str) else f"{round(claim.value, 3):,.15g}"
    name = claim.predicate + (" (disputed)" if claim.status == "disputed" else "")
    cells = name, value, claim.scope, f"{claim.observed_at:%Y-%m-%d}", claim.source
    return f"| {' | '.join(map(escaped, cells))} |"
