"""Technical indicators, from talipp. One that the rows do not suffice for is a gap."""

from stretto_agents.stocks.observations import Observation
from stretto_agents.stocks.prices import Prices

ROWS_NEEDED = {
    "sma-20": 20,
    "sma-60": 60,
    "ema-12": 12,
    "ema-26": 26,
    "rsi-14": 15,
    "macd": 26,
    "macd-signal": 34,
    "macd-histogram": 34,
    "bollinger-upper": 20,
    "bollinger-lower": 20,
}


def moving_average(closes: list[float], period: int) -> list[float | None]:
    from talipp.indicators import SMA

    return list(SMA(period, closes))


def compute_indicators(prices: Prices) -> Observation:
    """Each as of the last row. RSI is Wilder's: a plain mean of 14 changes, then smoothed."""
    from talipp.indicators import BB, EMA, MACD, RSI

    closes = prices.closes
    macd, bands = MACD(12, 26, 9, closes)[-1], BB(20, 2, closes)[-1]
    figures: dict[str, float | None] = {
        "close": closes[-1],
        "sma-20": moving_average(closes, 20)[-1],
        "sma-60": moving_average(closes, 60)[-1],
        "ema-12": EMA(12, closes)[-1],
        "ema-26": EMA(26, closes)[-1],
        "rsi-14": RSI(14, closes)[-1],
        "macd": macd and macd.macd,
        "macd-signal": macd and macd.signal,
        "macd-histogram": macd and macd.histogram,
        "bollinger-upper": bands and bands.ub,
        "bollinger-lower": bands and bands.lb,
    }
    gaps = [
        f"{name} needs {rows} rows, and {prices.source} has {len(closes)}."
        for name, rows in ROWS_NEEDED.items()
        if figures[name] is None
    ]
    if figures["rsi-14"] is not None and len(set(closes)) == 1:  # 0/0, which talipp calls 100.
        figures["rsi-14"] = None
        gaps.append("rsi-14 is undefined, because the price never moves.")
    return Observation(claims=prices.claims(figures, "indicators"), gaps=[*prices.gaps, *gaps])
