"""The researcher's tool: finds the passages that answer one line of inquiry."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import regex

from stretto_agents.documents import Source
from stretto_agents.findings import Confidence
from stretto_agents.research.figures import asks_for_figure, figures
from stretto_agents.research.inquiry import Inquiry, InquiryFindings
from stretto_agents.research.language import language_of, stems
from stretto_agents.research.library import Library, open_library
from stretto_agents.research.merging import NO_ANSWER, cite, drop_repeats
from stretto_agents.research.passages import Passage, best_passage
from stretto_agents.research.terms import Term, question_terms

CANDIDATE_BLOCKS = 300
MAX_QUOTES = 6
MAX_EXCEPTIONS = 2
MIN_COVERAGE = 0.62
_SCORE_MARGIN = 0.5
_COVERAGE_MARGIN = 0.25
_CLEAR_LEAD = 0.15
_CROWDING = 0.04

_EXCEPTION = regex.compile(
    r"\b(?:unless|except|however|never|cannot|no longer|deprecated|warning|only if|not)\b"
    r"|除非|但是|不得|不能|ただし",
    regex.IGNORECASE,
)


def search_sources(inquiry: Inquiry, sources: Sequence[Source]) -> InquiryFindings:
    """Quote the passages that answer the inquiry, best first; if none does, quote nothing."""
    library = open_library(sources, language_of(inquiry.question))
    terms = question_terms(inquiry.question, library)
    passages = _relevant(inquiry.question, terms, library)
    limit = MAX_QUOTES
    if inquiry.focus == "exceptions":
        passages = [passage for passage in passages if _EXCEPTION.search(passage.evidence.quote)]
        limit = MAX_EXCEPTIONS
    evidence = drop_repeats(passage.evidence for passage in passages)[:limit]
    gaps = _shortfalls(inquiry.question, terms, passages) if inquiry.focus == "answer" else []
    return InquiryFindings(
        inquiry=inquiry,
        conclusion=cite(evidence[0]) if evidence else NO_ANSWER,
        evidence=evidence,
        gaps=gaps + library.gaps,
        confidence="low" if gaps or not passages else _confidence(terms, passages, library),
    )


def _relevant(question: str, terms: list[Term], library: Library) -> list[Passage]:
    if all(term.is_minor for term in terms):
        return []
    hits = library.rank(((term.stems, term.boost) for term in terms), CANDIDATE_BLOCKS)
    passages = []
    for bm25, entry in hits:
        passage = best_passage(entry, question, terms, library.language)
        if passage and passage.coverage >= MIN_COVERAGE:
            passages.append(replace(passage, score=passage.score + 0.2 * bm25 / hits[0][0]))
    passages = _about_the_names(passages, library)
    passages.sort(key=lambda p: (-p.score, p.evidence.source, p.evidence.locator))
    close = [
        passage
        for passage in passages
        if (passage.is_direct or passage.score >= passages[0].score - _SCORE_MARGIN)
        and passage.coverage >= passages[0].coverage - _COVERAGE_MARGIN
    ]
    # Each quote from a file counts against its next, so that a dissenting file is heard.
    quoted: Counter[str] = Counter()

    def standing(passage: Passage) -> float:
        quoted[passage.evidence.source] += 1
        return _CROWDING * quoted[passage.evidence.source] - passage.score

    return sorted(close, key=standing)


def _about_the_names(passages: list[Passage], library: Library) -> list[Passage]:
    """Drop passages from files that never mention something that the question names."""
    vocabularies: dict[str, set[str]] = {}

    def mentions(source: str, name: Term) -> bool:
        if source not in vocabularies:
            vocabularies[source] = set(stems(library.documents[source].text, library.language))
        return bool(name.stems & vocabularies[source])

    return [
        passage
        for passage in passages
        if all(mentions(passage.evidence.source, term) for term in passage.missing if term.is_name)
    ]


def _shortfalls(question: str, terms: list[Term], passages: list[Passage]) -> list[str]:
    if not passages:
        if all(term.is_minor for term in terms):
            reason = "It has only common words; name what it is about."
        elif unknown := _listed([term for term in terms if not term.is_known]):
            reason = f"No source mentions {unknown}."
        else:
            reason = f"No passage brings together {_listed(terms)}."
        return [f"Nothing answers “{question}” {reason}"]
    gaps = []
    if missing := _listed(passages[0].missing):
        gaps.append(f"The best passage for “{question}” does not mention {missing}.")
    if asks_for_figure(question) and not figures(passages[0].evidence.quote):
        gaps.append(f"The best passage for “{question}” gives no figure.")
    return gaps


def _listed(terms: Sequence[Term]) -> str:
    return ", ".join(f"“{term.word}”" for term in terms if not term.is_minor)


def _confidence(terms: list[Term], passages: list[Passage], library: Library) -> Confidence:
    """Shared words prove little, so `high` takes a direct answer that has no rival.

    It must also stand where the subject is treated: elsewhere, its words may mean something else.
    """
    best = passages[0]
    has_rival = any(
        other.score > best.score - _CLEAR_LEAD and other.evidence.quote != best.evidence.quote
        for other in passages
    )
    is_specific = sum(not term.is_minor for term in terms) >= 2
    is_met = best.is_direct and best.is_on_topic and not has_rival and best.coverage >= 0.85
    return "high" if is_specific and is_met and not library.gaps else "medium"
