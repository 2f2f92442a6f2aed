"""Daily closing prices from an export."""

from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise
from statistics import median

from stretto_agents.findings import Claim
from stretto_agents.stocks.observations import (
    DATE_COLUMN,
    SYMBOL_COLUMN,
    UNNAMED,
    Observation,
    claims_of,
    same_symbol,
)
from stretto_agents.stocks.tables import Export, read_table

YEAR_ROWS = 252
QUARTER_ROWS = 63
MAX_DAYS_APART = 4
"""Rows that are usually further apart are not daily."""

_COLUMNS = {
    "date": DATE_COLUMN,
    "close": "close|close/last|closing price|close price|收盘|收盘价|zamkniecie|schluss|schlusskurs"
    "|clôture|cierre|last|last price|adj close|adjusted close|price|kurs",
    "symbol": SYMBOL_COLUMN,
}


@dataclass(frozen=True)
class Prices:
    """Oldest first, and never empty."""

    symbol: str
    source: str
    days: list[date]
    closes: list[float]
    gaps: list[str]

    def claims(self, figures: dict[str, float | None], tool: str) -> list[Claim]:
        day, source = self.days[-1], self.source
        scope = f"closes to {day}"
        return claims_of(self.symbol, figures, scope=scope, source=source, tool=tool, day=day)


def read_prices(export: Export, symbol: str) -> Prices:
    table, gaps = read_table(export, _COLUMNS, ["date", "close"]), []
    named = {row.text("symbol") for row in table.rows} - {""}
    if ours := {each for each in named if same_symbol(each, symbol)}:
        table = replace(table, rows=[row for row in table.rows if row.text("symbol") in ours])
    elif len(named) > 1:
        raise export.fault(f"it has several symbols, and {symbol} is not among them.")
    elif named and symbol != UNNAMED:
        gaps.append(f"{export.name} holds the prices of {named.pop()}, and {symbol} was asked for.")
    # Yahoo lists these among the prices.
    events = ("dividend", "split")
    rows = [r for r in table.rows if not any(e in r.text("close").lower() for e in events)]
    table = replace(table, rows=rows)
    closes: dict[date, float] = {}
    blank = []
    for row, day, close in zip(rows, table.dates("date"), table.numbers("close"), strict=True):
        if day is None or close is None:
            blank.append(row.number)
        elif close <= 0:
            raise export.fault(f"a close of {close:g} is no price. Mend the row.", row.number)
        elif closes.setdefault(day, close) != close:
            raise export.fault(f"{day} has a second close. Export one row a day.", row.number)
    if not closes:
        raise export.fault("no row has both a date and a close.")
    if blank:
        count = f"{len(blank)}, from row {blank[0]}"
        gaps.append(f"{export.name}: rows with no date or close were left out ({count}).")
    days = sorted(closes)
    if days[2:] and (apart := median((b - a).days for a, b in pairwise(days))) > MAX_DAYS_APART:
        gaps.append(f"{export.name} has a row every {apart:g} days, so periods are not in days.")
    return Prices(symbol, export.name, days, [closes[day] for day in days], gaps)


def summarise(prices: Prices) -> Observation:
    closes = prices.closes
    figures: dict[str, float | None] = {"close": closes[-1]}
    if len(closes) > QUARTER_ROWS:
        figures["return-3m-percent"] = 100 * (closes[-1] / closes[-1 - QUARTER_ROWS] - 1)
    if len(closes) >= YEAR_ROWS:
        figures |= {"high-52w": max(closes[-YEAR_ROWS:]), "low-52w": min(closes[-YEAR_ROWS:])}
    return Observation(claims=prices.claims(figures, "price_history"), gaps=prices.gaps)
