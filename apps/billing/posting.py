"""Closing the books: each allocation row of an ended attempt becomes an entry, and is added to the totals, once.

Progress goes by ids, not by time, so a row that commits late, or is stamped by a slow clock, is posted like any other.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from apps.billing import records
from apps.billing.models import Books, Entry, Totals, Unposted
from apps.billing.records import Record, Sheet
from apps.jobs.models import Allocation
from fairturn.domain.periods import Grain
from fairturn.domain.windows import Window

SECONDS_PER_ROUND = 0.5
"""Launches share the worker."""
BATCH = 500

_GIVEN_UP_AFTER = timedelta(days=1)
"""An id that still has no row by then was taken by a transaction that rolled back."""


def post(seconds: float = SECONDS_PER_ROUND) -> None:
    """Until all is posted or the time is up, but at least one step."""
    deadline = time.monotonic() + seconds
    while _step() and time.monotonic() < deadline:
        pass
    lapsed = Unposted.objects.filter(passed_at__lt=timezone.now() - _GIVEN_UP_AFTER)
    never_came = lapsed.exclude(pk__in=Allocation.objects.filter(pk__in=lapsed.values("id")).values("id"))
    if ids := list(never_came.values_list("id", flat=True)[:BATCH]):
        Unposted.objects.filter(pk__in=ids).delete()


def unposted(books: Books, last_id: int | None = None) -> QuerySet[Allocation]:
    """It may have rows that were posted after `books` was read."""
    later = Allocation.objects.filter(pk__gt=books.last_id)
    later = later if last_id is None else later.filter(pk__lte=last_id)
    # With OR in place of the union, PostgreSQL reads every row.
    return Allocation.objects.filter(pk__in=later.values("id").union(Unposted.objects.values("id"), all=True))


def totals_of(periods: Iterable[tuple[Grain, datetime]]) -> QuerySet[Totals]:
    starts = defaultdict(list)
    for grain, start in periods:
        starts[grain].append(start)
    wanted = Q(pk=0)
    for grain, each in starts.items():
        wanted |= Q(grain=grain, start__in=each)
    return Totals.objects.filter(wanted)


def _step() -> bool:
    """True if there may be more to do. It adds up before it takes any lock, and writes only if no other step has."""
    books, now = Books.load(), timezone.now()
    newest = Allocation.objects.aggregate(id=Max("id"))["id"] or 0
    last_id = max(books.last_id, min(newest, books.last_id + BATCH))
    # Until an attempt has ended, it is not known whether its time was preempted.
    settled = unposted(books, last_id).filter(attempt__ended_at__isnull=False, until__lte=now)
    found = list(records.of_allocations(settled.order_by("id")[:BATCH]))
    if not found and last_id == books.last_id:
        return False
    step, ids = books.step + 1, {record.id for record in found}
    totals = _added_up(found, step)
    entries = [record.entry(step) for record in found]
    passed = [Unposted(pk=each, passed_at=now) for each in range(books.last_id + 1, last_id + 1) if each not in ids]
    with transaction.atomic():
        Books.objects.get_or_create(pk=1)
        if not Books.objects.filter(step=books.step).update(step=step, last_id=last_id):
            return False
        Entry.objects.bulk_create(entries)
        changed = ["step", "lines", "first_job", "last_job"]
        Totals.objects.bulk_create(
            totals, update_conflicts=True, unique_fields=["grain", "start"], update_fields=changed
        )
        Unposted.objects.filter(pk__in=ids).delete()
        Unposted.objects.bulk_create(passed)
    return last_id < newest or len(found) == BATCH


def _added_up(found: Collection[Record], step: int) -> list[Totals]:
    """The totals that these records touch, with them added."""
    touched: dict[tuple[Grain, datetime], list[Record]] = defaultdict(list)
    for record in found:
        assert record.until is not None
        for grain in (Grain.MONTH, Grain.DAY) if record.is_long else Grain:
            for start in grain.starts(record.since, record.until):
                touched[grain, start].append(record)
    stored = {(row.grain, row.start): row for row in totals_of(touched)}
    totals = []
    for (grain, start), added in touched.items():
        sheet: Sheet = {}
        jobs = [record.job for record in added]
        if before := stored.get((grain, start)):
            sheet, jobs = records.from_lines(before.lines), [*jobs, before.first_job, before.last_job]
        window = Window(start, grain.end(start))
        for record in added:
            record.add_to(sheet, window)
        lines = records.to_lines(sheet)
        totals.append(Totals(grain=grain, start=start, step=step, lines=lines, first_job=min(jobs), last_job=max(jobs)))
    return totals
