"""The analyst's tools: merge the lines of inquiry, drop repeats, keep disagreements."""

from collections.abc import Iterable, Sequence

import regex

from stretto_agents.findings import Claim, Confidence, Evidence, Findings, conflicts, weakest
from stretto_agents.research.claims import extract_claims
from stretto_agents.research.inquiry import Inquiry, InquiryFindings
from stretto_agents.research.language import readable

NO_ANSWER = "The sources do not answer this question."
_SHORT_CONCLUSION_CHARS = 300


def merge_findings(question: str, findings: Sequence[InquiryFindings]) -> Findings:
    """One result for the whole question, no more confident than its weakest part."""
    answers = [found for found in findings if found.inquiry.focus == "answer"]
    evidence = drop_repeats(item for found in findings for item in found.evidence)
    leads = [found.evidence[0] for found in answers if found.evidence]
    if len(answers) == 1 and leads and len(leads[0].quote) < _SHORT_CONCLUSION_CHARS:
        leads = answers[0].evidence[:2]
    return conclude(
        question,
        leads=drop_repeats(leads),
        evidence=evidence,
        gaps=list(dict.fromkeys(gap for found in findings for gap in found.gaps)),
        confidence=weakest(found.confidence for found in answers),
        unanswered=[found.inquiry.question for found in answers if not found.evidence],
    )


def conclude(
    question: str,
    *,
    leads: Sequence[Evidence],
    evidence: list[Evidence],
    gaps: list[str],
    confidence: Confidence,
    unanswered: Sequence[str] = (),
) -> Findings:
    """Findings whose conclusion is the leading quotes, after any disagreement among the sources."""
    if not leads:
        return Findings(conclusion=NO_ANSWER, gaps=gaps or [f"Nothing answers “{question}”"])
    claims = extract_claims(question, evidence)
    disputes = conflicts(claims)
    paragraphs = [*map(_disagreement, disputes), *map(cite, leads)]
    if confidence == "low":
        paragraphs.insert(0, "The sources answer this only in part, if at all. The closest:")
    paragraphs += (f"Nothing was found on “{part}”" for part in unanswered)
    return Findings(
        conclusion="\n\n".join(paragraphs),
        evidence=evidence,
        claims=claims,
        gaps=gaps + [_unsettled(dispute) for dispute in disputes],
        confidence="low" if disputes else confidence,
    )


def worded(
    question: str,
    conclusion: str,
    evidence: list[Evidence],
    gaps: list[str],
    confidence: Confidence,
) -> Findings:
    """Findings in a model's words. They cannot stand without a quote, or hide a disagreement."""
    found = conclude(question, leads=evidence, evidence=evidence, gaps=gaps, confidence=confidence)
    if evidence:
        found.conclusion = "\n\n".join([*map(_disagreement, conflicts(found.claims)), conclusion])
    found.gaps = list(dict.fromkeys(found.gaps))
    return found


def unfinished(inquiry: Inquiry) -> InquiryFindings:
    """What stands for a line of inquiry that failed."""
    gap = f"The search for the {inquiry.focus} to “{inquiry.question}” did not finish."
    return InquiryFindings(inquiry=inquiry, conclusion=NO_ANSWER, gaps=[gap], made_by="")


def credit(*makers: str) -> str:
    """One `made_by` for work that several made."""
    return ", ".join(dict.fromkeys(name for each in makers for name in each.split(", ") if name))


def drop_repeats(evidence: Iterable[Evidence]) -> list[Evidence]:
    """Keep one of the quotes that differ only in markup, case or spacing, or lie within another.

    Quotes that differ by a single word or digit both stay: that may be a disagreement.
    """
    kept: list[tuple[str, Evidence]] = []
    for item in evidence:
        text = " ".join(["", *regex.findall(r"\w+|\S", readable(item.quote).casefold()), ""])
        if not any(text in other for other, _ in kept):
            place = next((n for n, (other, _) in enumerate(kept) if other in text), len(kept))
            kept = [pair for pair in kept if pair[0] not in text]
            kept.insert(place, (text, item))
    return [item for _, item in kept]


def cite(evidence: Evidence) -> str:
    """A quote as a line of prose, with its source."""
    return f"{readable(evidence.quote)} ({evidence.source})"


def _disagreement(dispute: list[Claim]) -> str:
    sides = "; ".join(f"{claim.source} says {claim.value}" for claim in dispute)
    return f"The sources disagree on “{dispute[0].subject}”: {sides}."


def _unsettled(dispute: list[Claim]) -> str:
    values = " or ".join(dict.fromkeys(str(claim.value) for claim in dispute))
    return f"The sources conflict, and nothing settles “{dispute[0].subject}”: {values}."
