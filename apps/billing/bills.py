"""Usage for a period, added up from the allocation rows. They are read as a stream, and never all held at once."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.models import Department
from apps.billing.amounts import Spent, Use, accrued
from apps.billing.unallocated import Unallocated, unallocated
from apps.jobs.models import Allocation
from apps.jobs.selectors import MAX_ID, visible_jobs
from apps.pools.models import Pool
from apps.queues.models import Queue
from fairturn.domain.bill_tables import GROUPINGS
from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field
from fairturn.domain.resources import times
from fairturn.domain.windows import Window, read_window

FILTERS = ("department", "quota", "user", "pool")
PARAMETERS = ("by", "month", "from", "to", *FILTERS)

# None of these follows the tree: a job keeps the department and the leaf that it was submitted under.
_COLUMNS = {
    "department": "attempt__job__department__name",
    "quota": "attempt__job__queue__quota__name",
    "user": "attempt__job__user__username",
    "pool": "pool",
    "job": "attempt__job",
    "name": "attempt__job__name",
    "attempt": "attempt__number",
    "outcome": "attempt__outcome",
}
_CHUNK = 2000

_Entry: TypeAlias = tuple[tuple[Any, ...], Spent, str]


@dataclass(frozen=True, slots=True)
class Line:
    labels: Mapping[str, Any]
    use: Use


class Bill:
    """What the user may see of a period: their departments' jobs, or for a site admin, everything."""

    def __init__(self, user: User, query: Field) -> None:
        now = timezone.now()
        self.by = query["by"].text() or "quota"
        if self.by not in GROUPINGS:
            query["by"].fail(f"{quoted(self.by)} is not one of {', '.join(GROUPINGS)}")
        self.window = read_window(query, now)
        self._user, self._filters = user, _read_filters(query)
        self._elapsed = Window(self.window.start, min(self.window.end, now))

    @property
    def is_by_job(self) -> bool:
        """Then its lines are too many to hold, and come in pages."""
        return "job" in GROUPINGS[self.by]

    def lines(self) -> Iterator[Line]:
        return self._job_lines(self._rows()) if self.is_by_job else iter(self._summary[0])

    def page(self, cursor: Field, jobs: int) -> tuple[list[Line], int | None]:
        """The lines of so many jobs, newest first, and the next page's cursor. Other groupings have one page."""
        if not self.is_by_job:
            return self._summary[0], None
        rows = self._rows().filter(attempt__job__lt=cursor.integer(MAX_ID, least=0, most=MAX_ID))
        ids = list(rows.order_by("-attempt__job_id").values_list("attempt__job", flat=True).distinct()[: jobs + 1])
        lines = list(self._job_lines(rows.filter(attempt__job__in=ids[:jobs])))
        return lines, ids[jobs - 1] if len(ids) > jobs else None

    @property
    def total(self) -> Use:
        return self._summary[1]

    @cached_property
    def unallocated(self) -> list[Unallocated] | None:
        """Only beside all the jobs that ran on those nodes."""
        if not self._user.is_superuser or self._filters.keys() - {"pool"}:
            return None
        return [each for each in unallocated(self._elapsed) if self._filters.get("pool", each.pool) == each.pool]

    @cached_property
    def _summary(self) -> tuple[list[Line], Use]:
        keys = () if self.is_by_job else GROUPINGS[self.by]
        total, uses = Use(), defaultdict[tuple[Any, ...], Use](Use)
        for labels, spent, outcome in self._entries(self._rows(), keys):
            uses[labels].add(spent, outcome)
        for use in uses.values():
            total.spent.add(use.spent)
            total.preempted.add(use.preempted)
        in_order = sorted(uses, key=lambda labels: [(label is None, label) for label in labels])
        return [Line(dict(zip(keys, labels, strict=True)), uses[labels]) for labels in in_order], total

    def _job_lines(self, rows: QuerySet[Allocation]) -> Iterator[Line]:
        keys = GROUPINGS[self.by]
        entries = self._entries(rows.order_by("-attempt__job_id", "attempt__number"), keys)
        for labels, group in itertools.groupby(entries, key=lambda entry: entry[0]):
            line = Line(dict(zip(keys, labels, strict=True)) | {"job": str(labels[0])}, Use())
            for _, spent, outcome in group:
                line.use.add(spent, outcome)
            yield line

    def _entries(self, rows: QuerySet[Allocation], keys: tuple[str, ...]) -> Iterator[_Entry]:
        columns = ("each", "replicas", "price", "since", "until", "attempt__outcome", *(_COLUMNS[key] for key in keys))
        for each, replicas, price, since, until, outcome, *labels in rows.values_list(*columns).iterator(_CHUNK):
            spent = accrued(times(each, replicas), price, since, until, self._elapsed)
            if spent.hours or spent.cost:
                yield tuple(label or None for label in labels), spent, outcome

    def _rows(self) -> QuerySet[Allocation]:
        rows = Allocation.objects.filter(Q(until=None) | Q(until__gt=self._elapsed.start), since__lt=self._elapsed.end)
        if not self._user.is_superuser:
            rows = rows.filter(attempt__job__in=visible_jobs(self._user))
        return rows.filter(**{_COLUMNS[key]: name for key, name in self._filters.items()})


def _read_filters(query: Field) -> dict[str, str]:
    """A slip in a name must not look like a bill of nothing. Removed ones are archived, and so are still found."""
    filters = {key: name for key in FILTERS if (name := query[key].text())}
    if "quota" in filters:
        filters["quota"] = filters["quota"].rpartition("/")[2]
        if not Queue.objects.filter(quota__name=filters["quota"]).exists():
            query["quota"].fail(f"there is no leaf quota {quoted(filters['quota'])}")
    for key, known in (("department", Department.objects), ("pool", Pool.objects)):
        if key in filters and not known.filter(name=filters[key]).exists():
            query[key].fail(f"there is no {key} {quoted(filters[key])}")
    return filters
