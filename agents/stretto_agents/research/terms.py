"""The terms of a question, each weighed by how much it tells of the subject."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import regex

from stretto_agents.research.language import UNSPACED, analyzer, is_stop_word, letters, stems, words
from stretto_agents.research.library import Library
from stretto_agents.research.vocabulary import GENERIC_WORDS, SYNONYMS, UNSPACED_STOP_WORDS

MAX_TERMS = 64
_MINOR_WEIGHT = 0.2
_COMMAND = regex.compile(r"^(?:list|name|outline) (?=the|all|every)", regex.IGNORECASE)
# In a question, hiragana are nearly always particles and endings. "How many" takes its unit along.
_HOW_MANY = r"(?:多少|[几幾何])[个個]?[天日年月周次回秒钱錢]"
_UNSPACED_STOPS = regex.compile("|".join([_HOW_MANY, *UNSPACED_STOP_WORDS, r"\p{Hiragana}+"]))


@dataclass(frozen=True)
class Term:
    word: str
    stems: frozenset[str]
    """Any one of these is a match."""
    is_known: bool
    """Some source has it."""
    is_minor: bool
    """A generic word or a stray character, which never makes a passage relevant by itself."""
    is_name: bool
    rarity: float

    @property
    def boost(self) -> float:
        return _MINOR_WEIGHT if self.is_minor else 1.0

    @property
    def weight(self) -> float:
        return self.boost * self.rarity


def question_terms(question: str, library: Library) -> list[Term]:
    """The distinct terms in the order asked."""
    names = names_in(question, library.language)
    terms: dict[frozenset[str], Term] = {}
    for word, is_stray in _content_words(question, library):
        stem = "".join(analyzer(library.language).analyze(word))
        forms = _synonyms().get(stem, frozenset([stem]))
        count = min(len(library), sum(map(library.frequency, forms)))
        # BM25's inverse frequency, plus one: in a few files on one subject, the subject's own
        # words are everywhere, and must still count.
        rarity = 1 + math.log(1 + (len(library) - count + 0.5) / (count + 0.5))
        is_minor = word not in names and (is_stray or stem in _generic())
        if count or not is_minor:
            terms.setdefault(forms, Term(word, forms, count > 0, is_minor, word in names, rarity))
    return list(terms.values())[:MAX_TERMS]


def names_in(sentence: str, language: str) -> set[str]:
    """The capitalised words after the first, where capitals mark names."""
    rest = words(sentence)[1:]
    if language == "german" or not any(word.islower() for word in rest):
        return set()
    return {word for word in rest if word[0].isupper() and not is_stop_word(word, language)}


def subject_stems(text: str, language: str) -> set[str]:
    """What the text is about: one stem for each word that is not a stop word or generic."""
    content = " ".join(word for word in words(text) if not is_stop_word(word, language))
    found = set(stems(_UNSPACED_STOPS.sub(" ", content), language)) - _generic()
    return {min(_synonyms().get(stem, [stem])) for stem in found}


def _content_words(question: str, library: Library) -> Iterator[tuple[str, bool]]:
    question = _COMMAND.sub("", question)
    for word in words(UNSPACED.sub(lambda run: f" {_without_stops(run[0])} ", question)):
        if UNSPACED.match(word):
            yield from _segments(word, library)
        elif not is_stop_word(word, library.language):
            yield word, False


def _without_stops(run: str) -> str:
    return _UNSPACED_STOPS.sub(" ", run)


def _segments(run: str, library: Library) -> Iterator[tuple[str, bool]]:
    """Cut unspaced text into pairs of characters, with the sources as the dictionary."""
    rest = letters(run)
    is_whole = len(rest) == 1
    while rest:
        here, next_on = "".join(rest[:2]), "".join(rest[1:3])
        is_stray = len(rest) == 1 or (
            len(rest) > 2 and not library.frequency(here) and library.frequency(next_on) > 0
        )
        yield (rest[0], not is_whole) if is_stray else (here, False)
        rest = rest[1 if is_stray else 2 :]


@cache
def _generic() -> frozenset[str]:
    return frozenset(stems(" ".join(GENERIC_WORDS), "english"))


@cache
def _synonyms() -> dict[str, frozenset[str]]:
    groups = [frozenset(stems(" ".join(group), "english")) for group in SYNONYMS]
    return {stem: group for group in groups for stem in group}
