"""Polishes a headline, one objection at a time."""

import re
from typing import Literal

from pydantic import BaseModel

from stretto import Agent

writer = Agent("headline-writer")
critic = Agent("headline-critic")

FILLER = re.compile(r"\b(very|really|totally|just) ", re.IGNORECASE)
MOST_WORDS = 8


class Draft(BaseModel):
    headline: str
    objection: Literal["shouting", "filler", "long"] | None = None


@writer.skill("revise-headline")
def revise_headline(draft: Draft) -> str:
    """Mends what was objected to."""
    match draft.objection:
        case "shouting":
            return draft.headline.replace("!", "").capitalize()
        case "filler":
            return FILLER.sub("", draft.headline)
        case "long":
            return " ".join(draft.headline.split()[:MOST_WORDS])
    return draft.headline


@critic.skill("judge-headline")
def judge_headline(headline: str) -> Draft:
    """The headline's worst fault, if it has one."""
    if "!" in headline or headline.isupper():
        return Draft(headline=headline, objection="shouting")
    if FILLER.search(headline):
        return Draft(headline=headline, objection="filler")
    too_long = len(headline.split()) > MOST_WORDS
    return Draft(headline=headline, objection="long" if too_long else None)
