"""Usage for a period, from the books. Lines by job come from the allocation rows, which are read as a stream."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, TypeAlias

from django.contrib.auth.models import User
from django.db.models import Exists, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.billing import posting
from apps.billing.amounts import Spent, Use, accrued
from apps.billing.models import Books, Totals
from apps.billing.reading import Reading
from apps.billing.scope import FILTERS, Scope, names_of
from apps.billing.unallocated import Unallocated, less_bills, pools_in
from apps.jobs.models import Allocation, Job
from apps.jobs.selectors import MAX_ID, visible_jobs
from fairturn.domain.bill_tables import GROUPINGS
from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field
from fairturn.domain.periods import Grain
from fairturn.domain.resources import times
from fairturn.domain.states import Outcome
from fairturn.domain.windows import Window, read_window

PARAMETERS = ("by", "month", "from", "to", *FILTERS)

_COLUMNS = {
    "department": "attempt__job__department__name",
    "quota": "attempt__job__queue__quota__name",
    "user": "attempt__job__user__username",
    "job": "attempt__job",
    "name": "attempt__job__name",
    "attempt": "attempt__number",
    "outcome": "attempt__outcome",
}
_OWNERS = {"department": "department", "quota": "queue__quota", "user": "user"}
_CHUNK = 2000

_Part: TypeAlias = tuple[tuple[Any, ...], Spent, str]


@dataclass(frozen=True, slots=True)
class Line:
    labels: Mapping[str, Any]
    use: Use


class Bill:
    """What the user may see of a period: their departments' jobs, or for a site admin, everything."""

    def __init__(self, user: User, query: Field) -> None:
        self._now = now = timezone.now()
        self.by = query["by"].text() or "quota"
        if self.by not in GROUPINGS:
            query["by"].fail(f"{quoted(self.by)} is not one of {', '.join(GROUPINGS)}")
        self.window = read_window(query, now)
        self.scope = Scope(user, query)
        self.elapsed = Window(min(self.window.start, now), min(self.window.end, now))
        self.edges = {self.elapsed.start, self.elapsed.end}
        """Where `reading` is cut. Whoever shares it adds theirs before it is first used."""
        self._books = Books.load()

    @property
    def is_by_job(self) -> bool:
        """Then its lines are too many to hold, and come in pages."""
        return "job" in GROUPINGS[self.by]

    @property
    def pruned_until(self) -> datetime | None:
        """If lines by job may lack some that ended by then. The total still has them."""
        until = self._books.pruned_until
        return until if self.is_by_job and until and until > self.window.start else None

    def lines(self) -> Iterator[Line]:
        if not self.is_by_job:
            return iter(self._summary[0])
        return self._job_lines(self._rows().filter(attempt__job__in=self._jobs()))

    def page(self, cursor: Field, jobs: int) -> tuple[list[Line], int | None]:
        """The lines of so many jobs, newest first, and the next page's cursor. Other groupings have one page."""
        if not self.is_by_job:
            return self._summary[0], None
        older = self._jobs(before=cursor.integer(MAX_ID, least=0, most=MAX_ID))
        billed = older.filter(Exists(self._rows().filter(attempt__job=OuterRef("pk"))))
        ids = list(billed.order_by("-id").values_list("id", flat=True)[: jobs + 1])
        lines = list(self._job_lines(self._rows().filter(attempt__job__in=ids[:jobs])))
        return lines, ids[jobs - 1] if len(ids) > jobs else None

    @property
    def total(self) -> Use:
        return self._summary[1]

    @cached_property
    def unallocated(self) -> list[Unallocated] | None:
        return None if self._pools is None else less_bills(self._pools, self.reading)

    @cached_property
    def reading(self) -> Reading:
        parts = (part for pool in self._pools or () for part in pool.on_record)
        return Reading(self._books, self.edges.union(*((part.start, part.end) for part in parts)), self._now)

    @cached_property
    def _pools(self) -> list[Unallocated] | None:
        """Only beside all the jobs that ran on those nodes."""
        filters = self.scope.filters
        if not self.scope.sees_all or filters.keys() - {"pool"}:
            return None
        return [each for each in pools_in(self.elapsed) if filters.get("pool", each.pool) == each.pool]

    @cached_property
    def _summary(self) -> tuple[list[Line], Use]:
        key = "quota" if self.is_by_job else self.by
        total, uses = Use(), defaultdict[Any, Use](Use)
        for account, figures in self.reading.within(self.elapsed):
            if (figures.spent.hours or figures.spent.cost) and account in self.scope:
                uses[getattr(account, key)].add(figures.spent, Outcome.PREEMPTED if account.preempted else "")
        for use in uses.values():
            total.spent.add(use.spent)
            total.preempted.add(use.preempted)
        names = names_of(key, uses)
        in_order = sorted(uses, key=lambda each: (names[each] is None, names[each]))
        return [Line({key: names[each]}, uses[each]) for each in in_order], total

    def _job_lines(self, rows: QuerySet[Allocation]) -> Iterator[Line]:
        keys = GROUPINGS[self.by]
        parts = self._parts(rows.order_by("-attempt__job_id", "attempt__number"), keys)
        for labels, group in itertools.groupby(parts, key=lambda part: part[0]):
            line = Line(dict(zip(keys, labels, strict=True)) | {"job": str(labels[0])}, Use())
            for _, spent, outcome in group:
                line.use.add(spent, outcome)
            yield line

    def _parts(self, rows: QuerySet[Allocation], keys: tuple[str, ...]) -> Iterator[_Part]:
        columns = ("each", "replicas", "price", "since", "until", "attempt__outcome", *(_COLUMNS[key] for key in keys))
        for each, replicas, price, since, until, outcome, *labels in rows.values_list(*columns).iterator(_CHUNK):
            spent = accrued(times(each, replicas), price, since, until, self.elapsed)
            if spent.hours or spent.cost:
                yield tuple(label or None for label in labels), spent, outcome

    def _jobs(self, before: int = MAX_ID) -> QuerySet[Job]:
        """Those that can have rows in the period."""
        owners = {_OWNERS[key]: value for key, value in self.scope.filters.items() if key in _OWNERS}
        # The unposted rows first, so that one which is posted meanwhile is not missed.
        unposted = posting.unposted(self._books).filter(since__lt=self.elapsed.end)
        ids = [*unposted.aggregate(first=Min("attempt__job"), last=Max("attempt__job")).values()]
        days = Totals.objects.filter(grain=Grain.DAY, start__gte=Grain.DAY.start(self.elapsed.start))
        ids += days.filter(start__lt=self.elapsed.end).aggregate(Min("first_job"), Max("last_job")).values()
        known = [each for each in ids if each] or [0]
        return visible_jobs(self.scope.user).filter(pk__range=(min(known), min(max(known), before - 1)), **owners)

    def _rows(self) -> QuerySet[Allocation]:
        rows = Allocation.objects.filter(Q(until=None) | Q(until__gt=self.elapsed.start), since__lt=self.elapsed.end)
        return rows.filter(pool=self.scope.filters["pool"]) if "pool" in self.scope.filters else rows
