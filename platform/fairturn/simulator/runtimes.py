"""How long jobs run, as learned from earlier ones like them."""

import bisect
from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeAlias

from fairturn.engine.backlog import Lane

Kinds: TypeAlias = tuple[Hashable, ...]
"""What a job has in common with others, closest first."""

REMEMBERED = 200
"""Run times of each kind."""
ENOUGH = 5
"""With fewer, a broader kind is asked."""
_ALIKE = 2


@dataclass(frozen=True, slots=True)
class Guess:
    seconds: float
    is_alike: bool
    """It comes from jobs of the same user and size."""
    is_founded: bool
    """It comes from enough of them to tell a range."""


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

    def guess(self, kinds: Kinds, fraction: float, elapsed: float = 0) -> Guess | None:
        """A quantile of the whole run time of a job that has run for so long. None if its queue has no history."""
        found = []
        for closeness, kind in enumerate(kinds):
            if kind in self._latest:
                known = self._sorted.get(kind) or self._sorted.setdefault(kind, sorted(self._latest[kind]))
                if longer := len(known) - bisect.bisect_right(known, elapsed):
                    seconds = known[len(known) - longer + int(fraction * longer)]
                    found.append(Guess(seconds, is_alike=closeness < _ALIKE, is_founded=longer >= ENOUGH))
                    if longer >= ENOUGH:
                        return found[-1]
        if found or kinds[-1] not in self._latest:
            return next(iter(found), None)
        # It has outlasted them all. Half of such jobs run as long again.
        return Guess(max(elapsed, 1) / (1 - fraction), is_alike=False, is_founded=False)
