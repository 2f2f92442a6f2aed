"""Proofreads a text in three ways."""

import re

from stretto import Agent

proofreader = Agent("proofreader")
collator = Agent("collator")

LONGEST_SENTENCE = 20
PLAIN_WORDS = {"leverage": "use", "utilize": "use", "commence": "start"}


@proofreader.skill("check-length")
def check_length(text: str) -> str:
    """Finds long sentences."""
    counts = (len(sentence.split()) for sentence in re.split(r"[.!?]", text))
    return "\n".join(f"A sentence has {n} words." for n in counts if n > LONGEST_SENTENCE)


@proofreader.skill("check-jargon")
def check_jargon(text: str) -> str:
    """Finds words that have plainer ones."""
    found = (word for word in PLAIN_WORDS if word in text.lower())
    return "\n".join(f"Write '{PLAIN_WORDS[word]}' for '{word}'." for word in found)


@proofreader.skill("check-repeats")
def check_repeats(text: str) -> str:
    """Finds doubled words."""
    return "\n".join(f"'{word}' is doubled." for word in re.findall(r"\b(\w+) \1\b", text))


@collator.skill("merge-remarks")
def merge_remarks(remarks: str) -> str:
    """Numbers the remarks."""
    lines = filter(None, remarks.splitlines())
    return "\n".join(f"{n}. {line}" for n, line in enumerate(lines, 1)) or "No remarks."
