"""Findings as a Markdown report, in which nothing from a source or a question is markup."""

import regex

from stretto import Task
from stretto_agents.findings import Findings, conflicts

_MARKUP = regex.compile(r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=^\d+)[.)]|:(?=//)")


async def attach_report(task: Task, question: str, findings: Findings) -> None:
    await task.attach("report.md", write_report(question, findings), media_type="text/markdown")


def write_report(question: str, findings: Findings) -> str:
    """The answer first, then disagreements, gaps, and each quote exactly as it stands."""
    parts = [f"# {_escaped(question)}", "## Conclusion"]
    parts += map(_escaped, findings.conclusion.split("\n\n"))
    parts.append(f"Confidence: **{findings.confidence}**. Made by: {_escaped(findings.made_by)}.")
    if disputes := conflicts(findings.claims):
        parts.append("## Disagreements")
    for dispute in disputes:
        rows = (f"| {_escaped(claim.source)} | {_escaped(str(claim.value))} |" for claim in dispute)
        parts.append(_escaped(dispute[0].subject))
        parts.append("\n".join(["| Source | Says |", "| --- | --- |", *rows]))
    if findings.gaps:
        parts += ["## Gaps", "\n".join(f"- {_escaped(gap)}" for gap in findings.gaps)]
    if findings.evidence:
        parts.append("## Evidence")
    for number, item in enumerate(findings.evidence, start=1):
        parts.append(f"**{number}. {_escaped(item.source)}**, {_escaped(item.locator)}")
        parts.append(_fenced(item.quote))
    return "\n\n".join(parts) + "\n"


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str) -> str:
    fence = "`" * (1 + max(map(len, ["``", *regex.findall("`+", text)])))
    return f"{fence}text\n{text}\n{fence}"
