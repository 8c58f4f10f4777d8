"""The engine's meter, from the allocation rows."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from apps.jobs.models import Allocation
from apps.pools.selectors import load_chooser
from apps.quotas.selectors import StoredTree
from apps.scheduler.models import MeterReading
from fairturn.domain.resources import times
from fairturn.engine.choices import Chooser
from fairturn.engine.placement import Placed
from fairturn.engine.slots import Amounts
from fairturn.engine.usage import Meter, metered

SETTLED_AFTER = timedelta(seconds=10)
"""A row is stamped a moment before it is committed."""

_COLUMNS = ("attempt__job__queue__quota__name", "attempt__job__user__username")


def load_meter(stored: StoredTree, chooser: Chooser, now: datetime) -> Meter:
    """Reads only the rows that were open at the last reading or since."""
    meter, rows, start = Meter(chooser, stored.settings.half_life), Allocation.objects.filter(since__lte=now), 0.0
    if reading := MeterReading.objects.first():
        meter.resume(start := reading.at.timestamp(), reading.accounts)
        rows = rows.filter(Q(until=None) | Q(until__gt=reading.at))
    # Most rows were already open at the reading, so each user's are told to the meter as one.
    changes: dict[tuple[float, str, str, int], Amounts[str]] = defaultdict(Amounts)
    for leaf, user, pool, replicas, each, price, since, until in rows.values_list(
        *_COLUMNS, "pool", "replicas", "each", "price", "since", "until"
    ):
        held = times(each, replicas)
        amounts = metered(held, (Placed("", pool, held, {}),) if pool else (), price)
        changes[max(start, since.timestamp()), leaf, user, 1].add(amounts)
        if until and until <= now:
            changes[max(since, until).timestamp(), leaf, user, -1].add(amounts)
    for (moment, leaf, user, sign), amounts in sorted(changes.items(), key=lambda change: change[0][0]):
        meter.change(moment, leaf, user, amounts, sign)
    return meter


def take_reading() -> None:
    """It replaces only the reading that it began from: rows that a later one covers may have been pruned meanwhile."""
    stored, at, before = StoredTree(), timezone.now() - SETTLED_AFTER, read_until()
    accounts = load_meter(stored, load_chooser(stored, hopeful=True), at).readings(at.timestamp())
    if before is None:
        MeterReading.objects.get_or_create(pk=1, defaults={"at": at, "accounts": accounts})
    elif before < at:
        MeterReading.objects.filter(at=before).update(at=at, accounts=accounts)


def read_until() -> datetime | None:
    """Budgets and fair share have no more need of the rows that ended by then."""
    return MeterReading.objects.values_list("at", flat=True).first()
