"""Use against guarantee over time, as SVG whose size does not depend on the number of jobs."""

import itertools
import math
from collections.abc import Sequence
from html import escape

from fairturn.domain.quantities import UNIT
from fairturn.simulator.tables import rough_number, unit_of
from fairturn.simulator.usage import Series, Use

_COLUMNS = 240
"""Time is cut into so many slices, each two units wide."""
_LEFT, _TOP, _WIDTH, _HEIGHT = 62, 10, 2 * _COLUMNS, 150
_TIME_UNITS = (("days", 86400), ("hours", 3600), ("minutes", 60))


def chart(team: str, resource: str, use: Use, end: float) -> str:
    label, size = unit_of(resource)
    end = end or 1
    (means, peaks), (_, guarantees) = (_slices(series, end, size) for series in (use.held, use.guarantee))
    highest = max(*peaks, *guarantees) or 1
    step = _round_step(highest / 4)
    top = step * math.ceil(highest / step)
    time_unit, seconds = next((unit for unit in _TIME_UNITS if end >= 3 * unit[1]), ("seconds", 1))
    bottom = _TOP + _HEIGHT

    areas = {"peak": peaks, "mean": means}
    parts = [f'<path class="{kind}" d="{_steps(areas[kind], top)}V{bottom}H{_LEFT}Z"/>' for kind in areas]
    for value in _ticks(top, step):
        y = bottom - _HEIGHT * value / top
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}h{_WIDTH}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{rough_number(value)}</text>')
    for value in _ticks(end / seconds, _round_step(end / seconds / 7)):
        x = _LEFT + _WIDTH * value * seconds / end
        parts.append(f'<path class="grid" d="M{x:.1f} {bottom}v5"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 18}">{rough_number(value)}</text>')
    if any(guarantees):
        parts.append(f'<path class="guarantee" d="{_steps(guarantees, top)}"/>')
    parts.append(f'<text x="{_LEFT + _WIDTH // 2}" y="{bottom + 36}">{time_unit} from the start</text>')
    parts.append(f'<text transform="translate(12 {_TOP + _HEIGHT // 2}) rotate(-90)">{escape(label)}</text>')
    described = escape(f"Use of {label} by {team} against its guarantee, over time")
    box = f"0 0 {_LEFT + _WIDTH + 16} {bottom + 42}"
    return f'<svg viewBox="{box}" role="img" aria-label="{described}" text-anchor="middle">{"".join(parts)}</svg>'


def _slices(series: Series, end: float, size: int) -> tuple[list[float], list[float]]:
    """The mean and the peak of each."""
    means, peaks = [0.0] * _COLUMNS, [0.0] * _COLUMNS
    for since, until, amount in series.spans(end):
        left, right, value = since / end * _COLUMNS, until / end * _COLUMNS, amount / UNIT / size
        for column in range(int(left), math.ceil(right)):
            means[column] += value * (min(right, column + 1) - max(left, column))
            peaks[column] = max(peaks[column], value)
    return means, peaks


def _steps(values: Sequence[float], top: float) -> str:
    heights = [round(_TOP + _HEIGHT * (1 - value / top), 1) for value in values]
    runs = (f"V{y:g}h{2 * len(list(run))}" for y, run in itertools.groupby(heights))
    return f"M{_LEFT} {heights[0]:g}{''.join(runs)}"


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _ticks(top: float, step: float) -> list[float]:
    return [step * count for count in range(int(top / step + 1e-9) + 1)]
