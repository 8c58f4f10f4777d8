"""Counters that all processes agree on, read off the event feed so that no job's change waits for a shared row."""

from django.db import transaction
from django.db.models import F, OuterRef, Subquery

from apps.jobs import feed
from apps.jobs.models import Attempt, Event
from apps.operations.models import Tally
from fairturn.domain.histograms import Buckets
from fairturn.domain.states import FINISHED, Outcome, State

WAIT_SECONDS = Buckets((1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86400, 3 * 86400, 7 * 86400))
SUBMITTED, ADMITTED, PREEMPTED, RECYCLED = "submitted", State.STARTING.value, "preempted", "recycled"

_MOST_EVENTS = 20_000
"""For one reading. The rest are counted by the next."""
_COUNTED = (SUBMITTED, ADMITTED, PREEMPTED, State.STOPPING, *FINISHED)


def current() -> Tally:
    last = feed.catch_up()
    tally = Tally.objects.get_or_create(pk=1, defaults={"cursor": last})[0]
    return tally if tally.cursor >= last else _advanced(last)


@transaction.atomic
def _advanced(last: int) -> Tally:
    tally = Tally.objects.select_for_update().get(pk=1)
    until = max(tally.cursor, min(last, tally.cursor + _MOST_EVENTS))
    attempt = Attempt.objects.filter(job=OuterRef("job"), started_at__lte=OuterRef("at")).order_by("-number")[:1]
    events = Event.objects.filter(number__gt=tally.cursor, number__lte=until, kind__in=_COUNTED)
    for leaf, kind, outcome, number, wait in events.values_list(
        "job__queue__quota__name",
        "kind",
        Subquery(attempt.values("outcome")),
        Subquery(attempt.values("number")),
        F("at") - F("job__submitted_at"),
    ):
        if kind == State.STOPPING and outcome in (Outcome.RECYCLED, Outcome.LOST):
            kind = RECYCLED
        counts = tally.counts.setdefault(leaf, {})
        counts[kind] = counts.get(kind, 0) + 1
        if kind == ADMITTED and number == 1:
            tally.waits[leaf] = WAIT_SECONDS.added(tally.waits.get(leaf, {}), max(0, wait.total_seconds()))
    tally.cursor = until
    tally.save()
    return tally
