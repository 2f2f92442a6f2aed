"""The reviewer's tool: looks for every quote in its source, read afresh."""

from collections.abc import Sequence

from stretto_agents.documents import Source, Unreadable, read_document
from stretto_agents.findings import Evidence, Findings
from stretto_agents.research.merging import conclude


def verify_quotes(question: str, draft: Findings, sources: Sequence[Source]) -> Findings:
    """The draft less the quotes that fail, each of which becomes a gap.

    Only spacing may differ from the source. If any quote fails, the conclusion and the claims are
    made again from the rest, since they may have rested on it.
    """
    files = {source.name: source for source in reversed(sources)}
    faults: dict[tuple[str, str], str] = {}
    for name in dict.fromkeys(item.source for item in draft.evidence):
        quotes = [item.quote for item in draft.evidence if item.source == name]
        for quote, fault in _faults(quotes, files.get(name)).items():
            faults[name, quote] = fault
    if not faults:
        return draft
    kept: list[Evidence] = []
    gaps = list(draft.gaps)
    for item in draft.evidence:
        if reason := faults.get((item.source, item.quote)):
            place = f"{item.source}, {item.locator}" if item.locator else item.source
            gaps.append(f"A quote attributed to {place} was removed: {reason}.")
        else:
            kept.append(item)
    return conclude(question, leads=kept[:1], evidence=kept, gaps=gaps, confidence="low")


def _faults(quotes: list[str], source: Source | None) -> dict[str, str]:
    if source is None:
        return dict.fromkeys(quotes, "that file is not among the sources")
    try:
        text = " ".join(read_document(source).text.split())
    except Unreadable as reason:
        return dict.fromkeys(quotes, f"the file could not be read ({reason})")
    return {
        quote: "the file does not say that"
        for quote in quotes
        if not quote.strip() or " ".join(quote.split()) not in text
    }
