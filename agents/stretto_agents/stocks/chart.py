"""A price chart as a self-contained SVG file."""

from html import escape

from stretto_agents.stocks.indicators import moving_average
from stretto_agents.stocks.prices import YEAR_ROWS, Prices

_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 780, 50, 360
_COLOURS = {"close": "#222222", "sma-20": "#0072b2", "sma-60": "#d55e00"}
_GRID_STEPS = 4


def draw_chart(prices: Prices) -> str:
    """The last year's closes, with their moving averages."""
    series = {f"sma-{period}": moving_average(prices.closes, period) for period in (20, 60)}
    lines = {
        name: [(i, value) for i, value in enumerate(values[-YEAR_ROWS:]) if value is not None]
        for name, values in ({"close": prices.closes} | series).items()
    }
    days = prices.days[-YEAR_ROWS:]
    values = [value for points in lines.values() for _, value in points]
    low, high = min(values) * 0.98, max(values) * 1.02

    def x(index: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * index / max(1, len(days) - 1), 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - low) / (high - low), 1)

    title = escape("".join(filter(str.isprintable, f"{prices.symbol}, {days[0]} to {days[-1]}")))
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 830 400" role="img" '
        'font-family="sans-serif" font-size="12">',
        f"<title>{title}</title>",
        '<rect width="830" height="400" fill="white"/>',
        f'<text x="{_LEFT}" y="30" font-size="16">{title}</text>',
    ]
    for step in range(_GRID_STEPS + 1):
        level, index = low + (high - low) * step / _GRID_STEPS, (len(days) - 1) * step // 4
        parts += [
            f'<path d="M{_LEFT} {y(level)}H{_RIGHT}" stroke="#dddddd"/>',
            f'<text x="{_LEFT - 8}" y="{y(level)}" dy="4" text-anchor="end">{level:,.2f}</text>',
            f'<text x="{x(index)}" y="{_BOTTOM + 20}" text-anchor="middle">{days[index]}</text>',
        ]
    for number, (name, points) in enumerate(lines.items()):
        if points:
            path, colour = " ".join(f"{x(i)},{y(value)}" for i, value in points), _COLOURS[name]
            parts += [
                f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.5"/>',
                f'<text x="{_RIGHT - 170 + 60 * number}" y="30" fill="{colour}">{name}</text>',
            ]
    return "\n".join([*parts, "</svg>\n"])
