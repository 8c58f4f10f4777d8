"""One pass, and one watcher, at a time. Times are the database's, so processes' clocks need not agree."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import F, Q
from django.db.models.functions import Now

from apps.scheduler.models import Lease
from fairturn.domain.histograms import Buckets
from fairturn.domain.start_phrases import roughly

DURATION = timedelta(seconds=10)
PASS, WATCH = 1, 2
STALLED_AFTER = 30
PASS_SECONDS = Buckets((0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10))


def acquire(lease: int) -> int | None:
    """Gives the lease's epoch, or None if someone else has it."""
    return _take(Lease.objects.get_or_create(pk=lease)[0])


def renew(epoch: int, lease: int = PASS) -> bool:
    """False if someone else has taken over. In a transaction, nobody can take over until it ends."""
    return bool(Lease.objects.filter(pk=lease, epoch=epoch).update(expires_at=Now() + DURATION))


def release(epoch: int, lease: int, **noted: object) -> None:
    Lease.objects.filter(pk=lease, epoch=epoch).update(expires_at=None, **noted)


def since_last_pass() -> float:
    """In seconds. A pass that raises does not count, and infinity means that none has ever run."""
    age = Lease.objects.filter(pk=PASS).values_list(Now() - F("finished_at"), flat=True).first()
    return math.inf if age is None else max(0, age.total_seconds())


def stall() -> str | None:
    """Says so if the scheduler has stalled."""
    age = since_last_pass()
    if age <= STALLED_AFTER:
        return None
    if age == math.inf:
        return "The scheduler has not run yet"
    return f"The scheduler has stalled: no pass has finished for {roughly(age)}"


def passes_are_running(patience: float = 3) -> bool:
    """Each tick runs a pass, and each pass raises the epoch."""
    epoch, deadline = Lease.objects.filter(pk=PASS).values_list("epoch", flat=True), time.monotonic() + patience
    before = epoch.first()
    while epoch.first() == before and time.monotonic() < deadline:
        time.sleep(0.1)
    return epoch.first() != before


@contextmanager
def acquired() -> Iterator[int | None]:
    row, began = Lease.objects.get_or_create(pk=PASS)[0], time.monotonic()
    epoch, noted = _take(row), {}
    try:
        yield epoch
        noted = {"finished_at": Now(), "durations": PASS_SECONDS.added(row.durations, time.monotonic() - began)}
    finally:
        if epoch is not None:
            release(epoch, PASS, **noted)


def _take(row: Lease) -> int | None:
    free = Lease.objects.filter(Q(expires_at=None) | Q(expires_at__lt=Now()), pk=row.pk, epoch=row.epoch)
    return row.epoch + 1 if free.update(epoch=row.epoch + 1, expires_at=Now() + DURATION) else None
