"""Histograms that are stored as JSON: a count by each bucket's upper bound, and the sum of all values."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

_SUM = "sum"


@dataclass(frozen=True, slots=True)
class Buckets:
    bounds: Sequence[float]

    def added(self, histogram: Mapping[str, float], value: float) -> dict[str, float]:
        name = self._names()[bisect.bisect_left(self.bounds, value)]
        return {**histogram, name: histogram.get(name, 0) + 1, _SUM: histogram.get(_SUM, 0) + value}

    def cumulative(self, histogram: Mapping[str, float]) -> tuple[list[tuple[str, float]], float]:
        """How many values are at or below each bound, and their sum."""
        counts = itertools.accumulate(histogram.get(name, 0) for name in self._names())
        return list(zip(self._names(), counts, strict=True)), histogram.get(_SUM, 0)

    def _names(self) -> list[str]:
        return [*(str(float(bound)) for bound in self.bounds), "+Inf"]
