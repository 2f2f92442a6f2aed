"""The quantities and dates that a sentence states."""

from typing import NamedTuple

import regex

from stretto_agents.research.vocabulary import NUMBER_WORDS

_MONTHS = "January|February|March|April|May|June|July|August|September|October|November|December"
_FIGURE = regex.compile(
    rf"""(?<![\p{{Latin}}\d_.:/\#-])(?<![Vv]ersion\s)(?:
      (?P<date>\d{{4}}-\d\d-\d\d | \d\d?:\d\d
        | (?:\d\d?\s)?(?:{_MONTHS})\s(?:\d\d?,?\s)?\d{{4}} | \d\d?\s(?:{_MONTHS})
        | (?:{_MONTHS})\s\d\d?\b)
    | (?P<currency>\p{{Sc}})?(?P<number>\d+(?:[.,]\d+)*
        | [一二两三四五六七八九十百千]+(?=[个個天日年月周次秒元])
        | (?i:{"|".join(NUMBER_WORDS)})\b)
      (?:[\s-]?(?P<unit>%|°[CF]|\p{{Latin}}+|[个個]?\p{{Han}}))?
    )""",
    regex.VERBOSE,
)
_ASKS = regex.compile(
    r"\bhow (?:many|much|long|often|big|large|old|far|fast|soon)\b|^when (?:is|was|did|will)\b"
    r"|\bwh(?:at|ich) (?:year|date|port|percentage)\b"
    r"|^what\b.*\b(?:maximum|minimum|price|cost|limit|timeout|size|period)\b"
    r"|多少|多久|多长|[几幾]|何[日年回時秒分]|いくら",
    regex.IGNORECASE,
)
_SECONDS = {
    unit: seconds
    for units, seconds in [
        ("ms millisecond", 0.001),
        ("s sec second 秒", 1),
        ("min minute 分", 60),
        ("h hr hour", 3_600),
        ("day 天 日", 86_400),
        ("week 周", 604_800),
        ("month 个月 個月", 2_628_000),
        ("year 年", 31_536_000),
    ]
    for unit in units.split()
}
_NOT_UNITS = regex.compile(r"a|an|and|a[st]|but|by|for|from|i[fns]|o[fnr]|per|the|to|when|with")


class Figure(NamedTuple):
    text: str
    kind: str
    """Only figures of one kind can be compared: "duration", "date", "number", or the unit."""
    amount: float | str
    """Equal for equal figures, such as "2 minutes" and "120 s"."""


def asks_for_figure(question: str) -> bool:
    return _ASKS.search(question) is not None


def figures(text: str) -> list[Figure]:
    return [_figure(match) for match in _FIGURE.finditer(text)]


def _figure(match: regex.Match[str]) -> Figure:
    if match["date"]:
        return Figure(match[0], "date", " ".join(sorted(match[0].replace(",", "").split())))
    number, unit = match["number"].lower(), (match["unit"] or "").lower()
    digits = regex.sub(r",(?=\d{3}\b)", "", str(NUMBER_WORDS.get(number, number)))
    amount = float(digits) if regex.fullmatch(r"\d+(?:\.\d+)?", digits) else digits
    if not unit or _NOT_UNITS.fullmatch(unit):
        return Figure((match["currency"] or "") + number, match["currency"] or "number", amount)
    singular = unit if unit in _SECONDS else unit.removesuffix("s").replace("percent", "%")
    if singular in _SECONDS and isinstance(amount, float):
        return Figure(match[0], "duration", amount * _SECONDS[singular])
    return Figure(match[0], match["currency"] or singular, amount)
