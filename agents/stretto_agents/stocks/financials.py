"""Figures from financial statements, and passages from reports."""

import re
from calendar import monthrange
from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from stretto_agents.documents import Unreadable, read_document
from stretto_agents.findings import Evidence
from stretto_agents.stocks.cells import date_readings
from stretto_agents.stocks.observations import Observation, claims_of
from stretto_agents.stocks.tables import Export, Table, read_table

PERIODS = 2
"""How many of the latest periods become claims."""
MAX_PASSAGES = 6
MAX_PASSAGE_CHARS = 600

_FIGURES = {
    "revenue": "revenue|total revenue|revenues|net sales|sales|营业收入|营业总收入|umsatz",
    "net-income": "net income|net profit|net earnings|净利润|归母净利润|jahresüberschuss",
    "eps": "eps|diluted eps|basic eps|earnings per share|每股收益|基本每股收益",
    "free-cash-flow": "free cash flow|fcf|自由现金流",
    "debt": "debt|total debt",
    "equity": "equity|total equity|stockholders equity|shareholders equity|股东权益合计",
}
# On its side, a statement has its periods under the name of its first column.
_PERIOD = (
    "period|fiscal year|year|quarter|period ending|date|报告期|年度|jahr"
    "|breakdown|metric|item|name|项目|指标"
)
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_TELLING = re.compile(
    r"outlook|guidance|expect|risk|revenue|margin|demand|debt|展望|风险|预计|收入", re.IGNORECASE
)


def is_table(export: Export) -> bool:
    return export.name.lower().endswith((".csv", ".tsv", ".xlsx", ".xls"))


def read_financials(export: Export, symbol: str) -> Observation:
    """The latest periods. Growth is against the same period a year before."""
    columns = {"period": _PERIOD} | _FIGURES
    table = read_table(export, columns, ["period", "revenue"], or_sideways=True)
    table, periods = _periods(table)
    values = {name: table.numbers(name) for name in _FIGURES}
    by_end = {
        (end.year, end.month): (label, end, {name: values[name][i] for name in values})
        for i, (label, end) in enumerate(periods)
    }
    if len(by_end) < len(periods):
        raise export.fault("two periods end in one month. Keep years and quarters in two files.")
    seen = Observation()
    for year, month in sorted(by_end)[-PERIODS:]:
        label, end, own = by_end[year, month]
        revenue, income = own["revenue"], own["net-income"]
        before = by_end[year - 1, month][2]["revenue"] if (year - 1, month) in by_end else None
        figures = own | {
            "revenue-growth-percent": _percent(revenue - before, before)
            if revenue is not None and before
            else None,
            "net-margin-percent": _percent(income, revenue),
        }
        seen.claims += claims_of(
            symbol, figures, scope=label, source=export.name, tool="financial_figures", day=end
        )
        if revenue is None:
            seen.gaps.append(f"{export.name} has no revenue for {label}.")
    return seen


def quote_reports(files: Sequence[Export]) -> Observation:
    """Of each report, the passages that say most about results, outlook and risks."""
    seen = Observation()
    for export in files:
        try:
            document = read_document(export)
        except Unreadable as reason:
            seen.gaps.append(f"{export.name} could not be read: {reason}.")
            continue
        texts = {b: document.text[b.start : b.end][:MAX_PASSAGE_CHARS] for b in document.blocks}
        weights = {block: len(set(_TELLING.findall(text))) for block, text in texts.items()}
        best = sorted(filter(weights.get, texts), key=lambda block: -weights[block])
        seen.evidence += [
            Evidence(source=export.name, quote=texts[b], locator=document.locate(b, b.start))
            for b in sorted(best[:MAX_PASSAGES])
        ]
    return seen


def _percent(part: float | None, whole: float | None) -> float | None:
    return 100 * part / whole if part is not None and whole else None


def _periods(table: Table) -> tuple[Table, list[tuple[str, date]]]:
    """The rows that name a period, which “TTM” does not, and the label and end of each."""
    dated = replace(table, rows=[row for row in table.rows if date_readings(row.text("period"))])
    if dated.rows:
        return dated, [(str(day), day) for day in dated.dates("period") if day]
    rows, periods = [], []
    for row in table.rows:
        if found := _YEAR.search(row.text("period")):
            year, quarter = int(found[0]), re.search(r"Q([1-4])", row.text("period").upper())
            month = 3 * int(quarter[1]) if quarter else 12
            label = f"{year} Q{quarter[1]}" if quarter else str(year)
            rows.append(row)
            periods.append((label, date(year, month, monthrange(year, month)[1])))
    if not rows:
        raise table.export.fault("no period is named. Write them like 2024, 2024 Q3 or 2024-09-30.")
    return replace(table, rows=rows), periods
