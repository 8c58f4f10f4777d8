"""Any number of samples of one resource of one group, in a bounded size."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

_GROWTH = 1.05
"""Each bucket reaches this much further than the one before, so a percentile is at most 5% too high."""


@dataclass(frozen=True, slots=True)
class Summary:
    """Amounts are of one pod. Pods of a group ask for the same, so the busiest of each sample is what counts."""

    count: int = 0
    peak: int = 0
    total: int = 0
    """Of each sample's mean over the pods."""
    buckets: Mapping[str, int] = field(default_factory=dict)

    @staticmethod
    def of(by_pod: Sequence[int]) -> "Summary":
        peak = max(by_pod)
        bucket = math.ceil(math.log(max(peak, 1), _GROWTH))
        return Summary(1, peak, sum(by_pod) // len(by_pod), {str(bucket): 1})

    def __add__(self, other: "Summary") -> "Summary":
        buckets = dict(Counter(self.buckets) + Counter(other.buckets))
        return Summary(self.count + other.count, max(self.peak, other.peak), self.total + other.total, buckets)

    @property
    def mean(self) -> int:
        return self.total // max(self.count, 1)

    @property
    def p95(self) -> int:
        seen = 0
        for bucket in sorted(self.buckets, key=int):
            seen += self.buckets[bucket]
            if seen * 100 >= self.count * 95:
                return min(self.peak, math.ceil(_GROWTH ** int(bucket)))
        return self.peak

    def to_stored(self) -> dict[str, Any]:
        return asdict(self)


Summaries: TypeAlias = Mapping[tuple[str, str], Summary]
"""By group and resource."""
