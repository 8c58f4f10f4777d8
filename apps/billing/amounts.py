"""Resource-hours and money, as integers that add up exactly however they are grouped or cut into periods."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Self

from django.utils import timezone

from apps.jobs.models import Attempt
from fairturn.domain.money import MONEY_UNIT
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import Resources, times
from fairturn.domain.states import Outcome
from fairturn.domain.windows import Window

HOURS_UNIT = 10**6

_TICK = timedelta(microseconds=1)
_HOUR = timedelta(hours=1) // _TICK


@dataclass(slots=True)
class Spent:
    hours: dict[str, int] = field(default_factory=dict)
    """Millionths of a base unit for an hour, by resource."""
    cost: int = 0
    """In millionths."""

    def add(self, other: "Spent", sign: int = 1) -> None:
        self.cost += sign * other.cost
        hours = self.hours
        for name, amount in other.hours.items():
            hours[name] = hours.get(name, 0) + sign * amount


@dataclass(slots=True)
class Use:
    spent: Spent = field(default_factory=Spent)
    preempted: Spent = field(default_factory=Spent)
    """The part of that which went to attempts that were preempted."""

    def add(self, spent: Spent, outcome: str) -> None:
        self.spent.add(spent)
        if outcome == Outcome.PREEMPTED:
            self.preempted.add(spent)

    @classmethod
    def of(cls, attempts: Iterable[Attempt]) -> Self:
        """So far. It makes no query if their allocations have been fetched."""
        use, now = cls(), timezone.now()
        for attempt in attempts:
            for row in attempt.allocations.all():
                life = Window(row.since, row.until or now)
                use.add(accrued(times(row.each, row.replicas), row.price, row.since, row.until, life), attempt.outcome)
        return use


def accrued(held: Resources, price: int, since: datetime, until: datetime | None, window: Window) -> Spent:
    """What a row spent inside the window.

    It is the difference of two running totals, each rounded, so a row's periods add up to exactly its whole.
    """
    first = max(0, (window.start - since) // _TICK)
    last = (min(until or window.end, window.end) - since) // _TICK
    if last <= first:
        return Spent()

    def between(hourly: int) -> int:
        return (hourly * last + _HOUR // 2) // _HOUR - (hourly * first + _HOUR // 2) // _HOUR

    hours = {name: between(amount * (HOURS_UNIT // UNIT)) for name, amount in held.items() if amount}
    return Spent(hours, between(price))


def money(millionths: int) -> float:
    return millionths / MONEY_UNIT
