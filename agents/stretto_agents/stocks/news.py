"""Headlines from exports, and their tone by VADER."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from statistics import fmean
from typing import NamedTuple

import regex

from stretto import TaskError
from stretto_agents.findings import Evidence
from stretto_agents.stocks.observations import (
    DATE_COLUMN,
    SYMBOL_COLUMN,
    Observation,
    claims_of,
    same_symbol,
    start_of,
    today,
)
from stretto_agents.stocks.tables import Export, read_table

NEWS_DAYS = 90
MAX_HEADLINES = 200
MAX_HEADLINE_CHARS = 500
QUOTED_HEADLINES = 12
NEUTRAL_BAND = 0.05
"""VADER's own threshold for a positive or a negative text."""

_COLUMNS = {
    "headline": "headline|title|标题|新闻标题|schlagzeile|titel|news|text|summary|content|内容",
    "date": DATE_COLUMN,
    "symbol": SYMBOL_COLUMN,
}
# VADER was made for social media: it likes "shares", and has no feeling about a downgrade.
_MARKET_WORDS = {
    0.0: "share shares interest credit security securities gross outstanding demand",
    2.0: "beat beats upgrade upgrades upgraded surge surges surged soar soars soared rally "
    "rallies rallied jumps jumped outperform outperforms buyback bullish",
    -2.0: "miss misses missed downgrade downgrades downgraded plunge plunges plunged slump slumps "
    "slumped tumble tumbles tumbled falls fell recall recalls layoffs probe bearish bankruptcy",
}


class Headline(NamedTuple):
    text: str
    day: date | None
    source: str
    locator: str

    def quoted(self) -> Evidence:
        at = start_of(self.day or today())
        return Evidence(source=self.source, quote=self.text, locator=self.locator, observed_at=at)


def read_news(files: Sequence[Export], symbol: str) -> list[Headline]:
    """The recent headlines on the symbol, newest first and each once. There is at least one."""
    found = [headline for export in files for headline in _headlines(export, symbol)]
    if not found:
        why = f"The news has no headline on {symbol}" if files else "No news was given"
        raise TaskError(f"{why}. Give headlines as the input `news`.", failure="contract")
    found.sort(key=lambda headline: headline.day or date.min, reverse=True)
    newest, distinct = found[0].day, dict[str, Headline]()
    for headline in found:
        if not (newest and headline.day and newest - headline.day > timedelta(NEWS_DAYS)):
            distinct.setdefault(headline.text.casefold(), headline)
    return list(distinct.values())[:MAX_HEADLINES]


def score_news(headlines: Sequence[Headline], symbol: str) -> Observation:
    """The mean tone from -1 to 1, and the strongest headlines as evidence."""
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    vader = SentimentIntensityAnalyzer()
    vader.lexicon |= {word: tone for tone, words in _MARKET_WORDS.items() for word in words.split()}
    scores = {
        headline: vader.polarity_scores(headline.text)["compound"]
        for headline in headlines
        if not regex.search(r"[^\P{L}\p{Latin}]{2}", headline.text)
    }
    strongest = sorted(headlines, key=lambda headline: -abs(scores.get(headline, 0)))
    seen = Observation(evidence=[headline.quoted() for headline in strongest[:QUOTED_HEADLINES]])
    if unread := len(headlines) - len(scores):
        seen.gaps.append(f"Headlines that are not in English have no score ({unread}).")
    if scores:
        figures: dict[str, float | None] = {
            "sentiment": fmean(scores.values()),
            "headlines": len(scores),
            "positive-headlines": sum(score >= NEUTRAL_BAND for score in scores.values()),
            "negative-headlines": sum(score <= -NEUTRAL_BAND for score in scores.values()),
        }
        day = headlines[0].day
        seen.claims = claims_of(
            symbol,
            figures,
            scope=f"news to {day}" if day else "undated news",
            source=", ".join(dict.fromkeys(headline.source for headline in scores)),
            tool="score_headlines",
            day=day or today(),
        )
    return seen


def _headlines(export: Export, symbol: str) -> Iterator[Headline]:
    if export.name.lower().endswith((".txt", ".md")):
        for number, line in enumerate(export.text().splitlines(), start=1):
            if (text := line.strip().removeprefix("- ")) and not text.startswith("#"):
                yield Headline(text[:MAX_HEADLINE_CHARS], None, export.name, f"line {number}")
        return
    table = read_table(export, _COLUMNS, ["headline"])
    for row, day in zip(table.rows, table.dates("date"), strict=True):
        named = re.findall(r"[^\s,;]+", row.text("symbol")) or [symbol]
        if (text := row.text("headline")) and any(same_symbol(each, symbol) for each in named):
            yield Headline(text[:MAX_HEADLINE_CHARS], day, export.name, f"row {row.number}")
