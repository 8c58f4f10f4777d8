"""The geometry of a chart. The drawing stretches to any width, and its text is HTML, so that it keeps its size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

_COLUMN, _HEIGHT = 10, 1000
_MOST_TIME_LABELS = 5


@dataclass(frozen=True, slots=True)
class Trace:
    name: str
    colour: str
    """The end of a class's name in usage.css."""
    values: Sequence[float | None]


@dataclass(frozen=True, slots=True)
class Times:
    heading: str
    full: Sequence[str]
    short: Sequence[str]


@dataclass(frozen=True)
class Plot:
    key: str
    title: str
    note: str
    times: Times
    traces: Sequence[Trace]
    is_stacked: bool
    """Bars, one on another. Otherwise lines."""
    show: Callable[[float], str]
    """A value in words."""
    summary: str = ""
    sums: Sequence[Trace] = ()
    """Given among the figures, but not drawn."""
    scale: float = 1
    """What the axis counts as one."""
    suffix: str = ""
    limit: float = 0
    """Marked by a line."""

    @property
    def box(self) -> str:
        return f"0 0 {_COLUMN * len(self.times.full)} {_HEIGHT}"

    @property
    def shapes(self) -> list[tuple[str, str]]:
        """The colour and the path of each trace."""
        paths = self._bars() if self.is_stacked else [self._line(trace.values) for trace in self.traces]
        return [(trace.colour, path) for trace, path in zip(self.traces, paths, strict=True)]

    @property
    def limit_path(self) -> str:
        return f"M0 {self._y(self.limit)}H{_COLUMN * len(self.times.full)}"

    @property
    def levels(self) -> list[str]:
        """The labels of the axis, from the top."""
        step, count = self._axis
        return [_brief(step * index) + self.suffix for index in range(count, -1, -1)]

    @property
    def marks(self) -> list[tuple[str, str]]:
        """A few of the times, each with how far along it is, in percent."""
        count = len(self.times.short)
        every = math.ceil(count / _MOST_TIME_LABELS)
        return [(self.times.short[at], f"{100 * (at + 0.5) / count:.2f}") for at in range(every // 2, count, every)]

    @property
    def columns(self) -> list[Trace]:
        return [*self.traces, *self.sums]

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        steps = zip(self.times.full, zip(*(trace.values for trace in self.columns), strict=True), strict=True)
        return [(time, ["-" if each is None else self.show(each) for each in values]) for time, values in steps]

    @cached_property
    def _axis(self) -> tuple[float, int]:
        """A round step, and how many of them reach the highest value."""
        steps = zip(*([each or 0 for each in trace.values] for trace in self.traces), strict=True)
        heights: list[float] = [sum(values) if self.is_stacked else max(values) for values in steps]
        highest = max([self.limit, *heights]) / self.scale or 1
        power = 10.0 ** math.floor(math.log10(highest / 5))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10, 20) if 5 * power * factor >= highest)
        return step, math.ceil(highest / step)

    def _y(self, value: float) -> int:
        step, count = self._axis
        return round(_HEIGHT * (1 - value / self.scale / (step * count)))

    def _bars(self) -> list[str]:
        floors, paths = [0.0] * len(self.times.full), []
        for trace in self.traces:
            parts = []
            for index, value in enumerate(trace.values):
                if value:
                    bottom, top = self._y(floors[index]), self._y(floors[index] + value)
                    parts.append(f"M{index * _COLUMN + 1} {bottom}V{top}h{_COLUMN - 2}V{bottom}z")
                    floors[index] += value
            paths.append("".join(parts))
        return paths

    def _line(self, values: Sequence[float | None]) -> str:
        """It breaks where there is no value, and a value with no neighbour is a dash."""
        parts = []
        for index, value in enumerate(values):
            if value is not None:
                before, after = (0 <= at < len(values) and values[at] is not None for at in (index - 1, index + 1))
                point = f"{index * _COLUMN + _COLUMN // 2} {self._y(value)}"
                parts.append(f"L{point}" if before else f"M{point}" + "m-3 0h6" * (not after))
        return "".join(parts)


def _brief(number: float) -> str:
    size, letter = next((unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if number >= unit[0]), (1, ""))
    return f"{number / size:.4g}{letter}"
