"""Text as sentences and as search terms, in any script."""

import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import regex
from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from stretto_agents.research.vocabulary import STOP_WORDS

MAX_SENTENCE_CHARS = 1_000

_LANGUAGES = ("english", "german", "french", "spanish", "portuguese", "italian", "dutch", "russian")
_WORD = r"[\p{L}\p{N}\p{M}]+"
# Korean has spaces, but joins particles to its words, so it is matched the same way.
UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]+"
)
_SENTENCE_END = regex.compile(
    r"""[。！？।؟]+[”」』）]*\s*
    | (?<!\b(?:e\.g|i\.e|vs|cf|Dr|Mr|Mrs|Ms|No|Fig|\p{Lu})|^\d{1,3}|\.)
      [.!?]["'”’)\]*]*\s+(?![\p{Ll}\s])""",
    regex.VERBOSE,
)
_DECORATION = regex.compile(r"^[-*+•>]\s+|:[a-z:]{1,20}:`[~!.]?|`|\*\*")
_LINK = regex.compile(r"!?\[([^\[\]]*)\]\([^()\s]*\)")


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence. One that is too long to quote is cut at a space."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    for start, end in pairwise([0, *ends, len(text)]):
        while start < end:
            stop = min(end, start + MAX_SENTENCE_CHARS)
            if stop < end:
                cuts = (text.rfind(space, start + 1, stop) + 1 for space in "\n ")
                stop = next(filter(None, cuts), stop)
            if (part := text[start:stop]).strip():
                yield stop - len(part.lstrip()), start + len(part.rstrip())
            start = stop


def readable(text: str) -> str:
    """The text on one line, without the markup of links, code and emphasis."""
    return " ".join(_DECORATION.sub("", _LINK.sub(r"\1", text)).split())


def words(text: str) -> list[str]:
    """The words as they are written."""
    return regex.findall(_WORD, unicodedata.normalize("NFKC", text))


def letters(run: str) -> list[str]:
    """The characters of a run, each with its combining marks."""
    return regex.findall(r"\X", run)


def spaced(text: str) -> str:
    """The text with each run of an unspaced script written as its characters and their pairs."""
    if text.isascii():
        return text
    return UNSPACED.sub(_grams, unicodedata.normalize("NFKC", text))


def _grams(run: regex.Match[str]) -> str:
    singles = letters(run[0])
    return " ".join(["", *singles, *map("".join, pairwise(singles)), ""])


def stems(text: str, language: str) -> list[str]:
    """The terms under which the text is indexed."""
    return analyzer(language).analyze(spaced(text))


def is_stop_word(word: str, language: str) -> bool:
    return not _stop_filter(language).analyze(word)


def language_of(question: str) -> str:
    """English, unless the question has clearly more stop words of another language."""

    def evidence(language: str) -> float:
        count = sum(is_stop_word(word, language) for word in set(words(question)))
        return count + 1.5 * (language == "english" and question.isascii())

    return max(_LANGUAGES, key=evidence)


@cache
def analyzer(language: str) -> TextAnalyzer:
    return _lowercase().filter(Filter.stemmer(language)).filter(Filter.ascii_fold()).build()


@cache
def _stop_filter(language: str) -> TextAnalyzer:
    if language == "english":
        return _lowercase().filter(Filter.custom_stopword(STOP_WORDS)).build()
    return _lowercase().filter(Filter.stopword(language)).build()


def _lowercase() -> TextAnalyzerBuilder:
    return TextAnalyzerBuilder(Tokenizer.regex(_WORD)).filter(Filter.lowercase())
