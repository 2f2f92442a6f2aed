"""Chooses the sentences of a block that answer a question, and judges how well they do.

BM25 always has a best hit, so it cannot tell that the sources are silent. Coverage can: it is the
share of the question's weight that a passage and its surroundings account for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

import regex

from stretto_agents.findings import Evidence
from stretto_agents.research.figures import asks_for_figure, figures
from stretto_agents.research.language import is_stop_word, readable, sentences, stems, words
from stretto_agents.research.library import Entry
from stretto_agents.research.terms import Term, subject_stems

MAX_QUOTE_SENTENCES = 3
MAX_QUOTE_CHARS = 700

# What a term is worth in a heading, and elsewhere in the block, against 1 in the quote.
_IN_HEADING, _NEARBY = 0.85, 0.5
_REFERS_BACK = regex.compile(
    r"(?:It|Its|This|That|These|Those|They|Such|Otherwise|However|Then|But|Yes|No)\b|[它这這其该]"
)
_ASKS_WHAT = regex.compile(r"(?:what|who|which)(?:'s| is| are)\b", regex.IGNORECASE)
_DEFINES = regex.compile(
    r"(\w+)(?: \([^()]*\))?(?:,? or \w+,?)? (?:is|are|means|defaults to) (?!\w+ed\b|not|also|now)"
)
_HISTORY = regex.compile(r"change(?:log|s)|what.?s.?new|release.notes|history", regex.IGNORECASE)
_ASKS_HISTORY = regex.compile(r"\b(?:chang|version|releas|new|history|was|did)", regex.IGNORECASE)
_SENTENCE_MARK = regex.compile(r"[.!:。！।|][\"'”’)\]*」]*$")


@dataclass(frozen=True)
class Passage:
    evidence: Evidence
    coverage: float
    missing: tuple[Term, ...]
    """The question's terms that are neither in the block nor above it."""
    is_direct: bool
    """It has the form of an answer, or opens a section that is named for the question."""
    is_on_topic: bool
    """Its file's name and headings hold half of the question's subject, or more."""
    score: float


def best_passage(
    entry: Entry, question: str, terms: Sequence[Term], language: str
) -> Passage | None:
    """The best run of whole sentences, or `None` if the block lacks the question's subject."""
    text = entry.text
    spans = [(0, len(text))] if entry.block.is_code else list(sentences(text))
    context = _found(entry.context, terms, language)
    found = [_found(text[start:end], terms, language) for start, end in spans]
    present = context.union(*found)
    if all(term.is_minor for term in present):
        return None
    total = sum(term.weight for term in terms)
    states = [_states_it(text[start:end], question, terms, language) for start, end in spans]

    def coverage(first: int, last: int) -> float:
        worth = dict.fromkeys(present, _NEARBY) | dict.fromkeys(context, _IN_HEADING)
        worth |= {term: 1.0 for quoted in found[first : last + 1] for term in quoted}
        return sum(term.weight * worth.get(term, 0) for term in terms) / total

    def merit(window: tuple[int, int]) -> float:
        first, last = window
        return coverage(first, last) - 0.08 * (last - first) + 0.25 * any(states[first : last + 1])

    window = max(
        (
            (first, last)
            for first in range(len(spans))
            for last in range(first, min(len(spans), first + MAX_QUOTE_SENTENCES))
            if first == last or spans[last][1] - spans[first][0] <= MAX_QUOTE_CHARS
        ),
        key=merit,
    )
    start, end = _complete(entry, spans, found, *window)
    quote = entry.document.text[start:end]
    evidence = Evidence(
        source=entry.source, quote=quote, locator=entry.document.locate(entry.block, start)
    )
    missing = tuple(term for term in terms if term not in present and not term.is_minor)
    fit = _title_fit(entry, terms, language) * (1 if entry.opens_section else 0.55)
    if len(present) < len(terms):
        fit /= 2  # The section is on the subject, but this block misses part of what was asked.
    is_dated = bool(_HISTORY.search(entry.source)) and not _ASKS_HISTORY.search(question)
    score = merit(window) + _form(entry, quote, terms, language) + 0.45 * fit - 0.15 * is_dated
    is_direct = fit > 0.8 or any(states[window[0] : window[1] + 1])
    subject = {term for term in terms if not term.is_minor}
    is_on_topic = sum(t.weight for t in subject & context) >= sum(t.weight for t in subject) / 2
    return Passage(evidence, coverage(*window), missing, is_direct, is_on_topic, score)


def _found(text: str, terms: Sequence[Term], language: str) -> set[Term]:
    present = set(stems(text, language))
    return {term for term in terms if term.stems & present}


def _complete(
    entry: Entry, spans: list[tuple[int, int]], found: list[set[Term]], first: int, last: int
) -> tuple[int, int]:
    """Widen a run of sentences until it stands by itself; the result is a span of the document."""
    text, document, block = entry.text, entry.document, entry.block
    if first and _REFERS_BACK.match(text, spans[first][0]):
        first -= 1
    while last + 1 < len(spans) and spans[last + 1][1] - spans[first][0] <= MAX_QUOTE_CHARS:
        goes_on = (
            _REFERS_BACK.match(text, spans[last + 1][0])
            or text[spans[last][1] - 1] in "?？"
            or any(not term.is_minor for term in found[last + 1])
            or not found[first]
        )
        if not goes_on:
            break
        last += 1
    start, end = block.start + spans[first][0], block.start + spans[last][1]
    if end == block.end and document.text[end - 1] in ":：?？":
        # What it announces or asks follows: an example, an answer, or the items of a list.
        for following in document.blocks[entry.position + 1 : entry.position + 9]:
            is_item = document.text.startswith(("- ", "* "), following.start)
            if following.end - start > MAX_QUOTE_CHARS or following.headings != block.headings:
                break
            if end == block.end or is_item:
                end = following.end
            if not is_item:
                break
    return start, end


def _states_it(text: str, question: str, terms: Sequence[Term], language: str) -> bool:
    """Whether the text has the form of an answer: a figure if one is asked for, or "X is ..."."""
    if asks_for_figure(question):
        return bool(figures(readable(text)))
    if not _ASKS_WHAT.match(question):
        return False
    subjects = (match[1] for match in _DEFINES.finditer(readable(text)))
    return any(terms[-1] in _found(subject, terms, language) for subject in subjects)


def _title_fit(entry: Entry, terms: Sequence[Term], language: str) -> float:
    """From 0 to 1: how nearly the block's own heading and the question are about the same."""
    title = readable(" ".join(entry.block.headings[-1:])).partition("(")[0]
    subject = [term for term in terms if not term.is_minor]
    titled = _found(title, subject, language)
    share = sum(term.weight for term in titled) / sum(term.weight for term in subject)
    return share * math.sqrt(min(1, len(titled) / max(1, len(subject_stems(title, language)))))


def _form(entry: Entry, quote: str, terms: Sequence[Term], language: str) -> float:
    """How much the passage reads like an explanation, rather than a mention."""
    text = readable(quote)
    sequence = stems(" ".join(w for w in words(text) if not is_stop_word(w, language)), language)
    neighbours = set(pairwise(sequence))
    phrases = sum(
        any((a, b) in neighbours or (b, a) in neighbours for a in one.stems for b in other.stems)
        for one, other in pairwise(terms)
    )
    is_prose = not entry.block.is_code and _SENTENCE_MARK.search(entry.text) is not None
    return (
        0.15 * phrases / max(1, len(terms) - 1)
        + 0.2 * len(_found(f"{entry.context} {text}", terms, language)) / len(terms)
        + 0.1 * len(_found(PurePosixPath(entry.source).stem, terms, language)) / len(terms)
        + 0.05 * any(term.stems.intersection(sequence[:2]) for term in terms)
        - 0.15 * (not is_prose)
        - 0.2 * (len(sequence) < 3)
        - 0.3 * text.endswith(("?", "？"))
    )
