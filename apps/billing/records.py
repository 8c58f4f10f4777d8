"""What the books add up. An allocation row and the entry that is made of it give the same record."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeAlias

from django.db.models import Case, OuterRef, QuerySet, Subquery, When

from apps.billing.amounts import Spent, accrued
from apps.billing.models import Entry
from apps.jobs.models import Allocation
from fairturn.domain.resources import Resources, times
from fairturn.domain.states import Outcome
from fairturn.domain.windows import Window

LONG = timedelta(days=1)

_CHUNK = 2000
_MILLISECOND = timedelta(milliseconds=1)


class Account(NamedTuple):
    """By ids. None follows the tree: a job keeps the department and the leaf that it was submitted under."""

    department: int | None
    quota: int
    user: int
    pool: str
    preempted: bool


@dataclass(slots=True)
class Figures:
    spent: Spent = field(default_factory=Spent)
    taken: Spent = field(default_factory=Spent)
    """Hours of what the pods took of nodes."""
    starts: int = 0
    """Jobs that were admitted for the first time."""
    waited: int = 0
    """By all of those, in milliseconds."""
    longest_wait: int = 0

    @property
    def mean_wait(self) -> float | None:
        """In seconds."""
        return round(self.waited / self.starts) / 1000 if self.starts else None

    def add(self, other: "Figures") -> None:
        self.spent.add(other.spent)
        self.taken.add(other.taken)
        self.add_waits(other)

    def add_waits(self, other: "Figures") -> None:
        self.starts += other.starts
        self.waited += other.waited
        self.longest_wait = max(self.longest_wait, other.longest_wait)


Sheet: TypeAlias = dict[Account, Figures]
"""Of one stretch of time."""


@dataclass(frozen=True, slots=True)
class Record:
    id: int
    account: Account
    held: Resources
    taken: Resources
    price: int
    since: datetime
    until: datetime | None
    waited: int | None
    job: int = 0
    """An entry does not know it."""

    @property
    def is_long(self) -> bool:
        return self.until is None or self.until - self.since > LONG

    def add_to(self, sheet: Sheet, window: Window) -> None:
        """The part of it that is inside the window."""
        figures = Figures(accrued(self.held, self.price, self.since, self.until, window))
        if self.taken:
            figures.taken = accrued(self.taken, 0, self.since, self.until, window)
        if self.waited is not None and window.start <= self.since < window.end:
            figures.starts, figures.waited, figures.longest_wait = 1, self.waited, self.waited
        if figures.spent.hours or figures.spent.cost or figures.taken.hours or figures.starts:
            enter(sheet, self.account, figures)

    def entry(self, step: int) -> Entry:
        owners = {f"{name}_id": getattr(self.account, name) for name in ("department", "quota", "user")}
        own = {name: getattr(self, name) for name in ("id", "held", "taken", "price", "since", "until", "waited")}
        pool, preempted = self.account.pool, self.account.preempted
        return Entry(step=step, pool=pool, preempted=preempted, is_long=self.is_long, **owners, **own)


def enter(sheet: Sheet, account: Account, figures: Figures) -> None:
    """The sheet may keep these very figures, and add to them."""
    if (known := sheet.setdefault(account, figures)) is not figures:
        known.add(figures)


def of_allocations(rows: QuerySet[Allocation]) -> Iterator[Record]:
    # A job's wait goes with one row: the dearest of those that it was first admitted with.
    first = Allocation.objects.filter(attempt=OuterRef("attempt")).order_by("since", "-price", "id").values("id")[:1]
    owners = ("attempt__job__department", "attempt__job__queue__quota", "attempt__job__user")
    own = ("each", "needs", "replicas", "price", "since", "until")
    found = rows.annotate(first=Case(When(attempt__number=1, then=Subquery(first)))).values_list(
        "id", "first", *owners, "pool", "attempt__outcome", "attempt__job__submitted_at", *own, "attempt__job"
    )
    for row in found.iterator(_CHUNK):
        row_id, first_id, department, quota, user, pool, outcome, submitted_at = row[:8]
        each, needs, replicas, price, since, until, job = row[8:]
        account = Account(department, quota, user, pool, outcome == Outcome.PREEMPTED)
        waited = max(0, (since - submitted_at) // _MILLISECOND) if row_id == first_id else None
        yield Record(row_id, account, times(each, replicas), times(needs, replicas), price, since, until, waited, job)


def of_entries(entries: QuerySet[Entry]) -> Iterator[Record]:
    columns = ("id", *Account._fields, "held", "taken", "price", "since", "until", "waited")
    for row in entries.values_list(*columns).iterator(_CHUNK):
        yield Record(row[0], Account(*row[1:6]), *row[6:])


def to_lines(sheet: Sheet) -> list[list[Any]]:
    return [
        [*account, each.spent.hours, each.spent.cost, each.taken.hours, each.starts, each.waited, each.longest_wait]
        for account, each in sheet.items()
    ]


def from_lines(lines: list[list[Any]]) -> Sheet:
    return {
        Account._make(line[:5]): Figures(Spent(line[5], line[6]), Spent(line[7]), line[8], line[9], line[10])
        for line in lines
    }
