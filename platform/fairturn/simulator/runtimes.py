"""How long jobs run, as learned from earlier ones like them."""

import bisect
from collections import deque
from collections.abc import Hashable
from typing import TypeAlias

from fairturn.engine.backlog import Lane

Kinds: TypeAlias = tuple[Hashable, ...]
"""What a job has in common with others, closest first."""

REMEMBERED = 200
"""Run times of each kind."""
ENOUGH = 5
"""With fewer, a broader kind is asked."""


def kinds_of(lane: Lane, name: str = "") -> Kinds:
    own = (lane.quota, lane.user)
    size = tuple(sorted(lane.demand.items()))
    return (*own, size, name), (*own, size), own, lane.quota


class RunTimes:
    def __init__(self) -> None:
        self._latest: dict[Hashable, deque[float]] = {}
        self._sorted: dict[Hashable, list[float]] = {}

    def learn(self, kinds: Kinds, seconds: float) -> None:
        """In the order in which the jobs ended."""
        for kind in kinds:
            self._latest.setdefault(kind, deque(maxlen=REMEMBERED)).append(seconds)
            self._sorted.pop(kind, None)

    def quantile(self, kinds: Kinds, fraction: float, elapsed: float = 0) -> float | None:
        """Of the whole run time of a job that has run for so long already. None if its queue has no history."""
        longer = []
        for kind in kinds:
            if kind in self._latest:
                known = self._sorted.get(kind) or self._sorted.setdefault(kind, sorted(self._latest[kind]))
                longer.append((known, bisect.bisect_right(known, elapsed)))
                if len(known) - longer[-1][1] >= ENOUGH:
                    break
        if not longer:
            return None
        known, first = longer[-1]
        if len(known) - first < ENOUGH:
            known, first = next((each for each in longer if each[1] < len(each[0])), longer[-1])
        if first == len(known):
            # It has outlasted them all. Half of such jobs run as long again.
            return max(elapsed, 1) / (1 - fraction)
        return known[first + int(fraction * (len(known) - first))]
