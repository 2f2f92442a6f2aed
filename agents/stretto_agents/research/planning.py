"""The planner's tool: splits a question into lines of inquiry."""

import regex

from stretto_agents.research.inquiry import MAX_QUESTION_CHARS, Inquiry
from stretto_agents.research.language import is_stop_word, sentences, words
from stretto_agents.research.terms import names_in, subject_stems

MAX_LINES = 8

_NEXT_QUESTION = regex.compile(
    r"[;；]\s*|(?<=\?)\s+"
    r"|(?:,\s+and|\sand)\s+(?=(?:how|what|when|where|which|who|why)\b)"
    r"|,\s+and\s+(?=(?:is|are|do|does|can)\b)"
    r"|,\s+(?=(?:how|what|why)\b.*\band (?:how|what|when|where|which|who|why)\b)",
    regex.IGNORECASE,
)
_COMPARISON = regex.compile(
    r"(?:\bdifferences? between|^compare)\s+(.+?)\s+(?:and|with|to)\s+(.+?)[?.]?$"
    r"|^(.+?)\s+(?:vs\.?|versus)\s+(.+?)[?.]?$",
    regex.IGNORECASE,
)
_PRONOUN = regex.compile(r"\b(?:it|its|they|them|their)\b", regex.IGNORECASE)


def plan_inquiries(question: str) -> list[Inquiry]:
    """A line for each thing asked or compared. A single question gets one for exceptions too."""
    parts = _parts(" ".join(question.split())) or [question]
    lines = [parts[0]]
    for part in parts[1:]:
        lines.append(f"{part} ({_subject(parts[0])})" if _PRONOUN.search(part) else part)
    if len(lines) == 1 and (comparison := _COMPARISON.search(lines[0])):
        lines += filter(None, comparison.groups())
    lines = list(dict.fromkeys(lines))
    lines[MAX_LINES - 1 :] = [" ".join(lines[MAX_LINES - 1 :])]
    inquiries = [Inquiry(question=line[:MAX_QUESTION_CHARS]) for line in lines if line]
    if len(inquiries) == 1:
        inquiries.append(Inquiry(question=inquiries[0].question, focus="exceptions"))
    return inquiries


def _parts(question: str) -> list[str]:
    """The clauses that have a subject; background sentences go if any sentence is a question."""
    found = [question[start:end] for start, end in sentences(question)]
    asked = [sentence for sentence in found if sentence.endswith(("?", "？"))] or found
    clauses = [clause for sentence in asked for clause in _NEXT_QUESTION.split(sentence)]
    return [clause for clause in clauses if subject_stems(clause, "english")]


def _subject(clause: str) -> str:
    """What a later "it" most likely means: the clause's names, or else its first topic word."""
    if names := names_in(clause, "english"):
        return " ".join(word for word in words(clause) if word in names)
    content = (word for word in words(clause) if not is_stop_word(word, "english"))
    return next((word for word in content if subject_stems(word, "english")), clause)
