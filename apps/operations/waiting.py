"""What waits, summed up by lane: a lane's jobs are alike, so none is read."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Min
from django.utils import timezone

from apps.jobs import lanes
from apps.jobs.models import Job
from apps.scheduler.backlog import SqlBacklog
from fairturn.domain.states import State
from fairturn.engine import backlog
from fairturn.engine.choices import Chooser
from fairturn.engine.ledger import Ledger

PoolDemand = Counter[tuple[str, str]]
"""By pool and resource."""


@dataclass(frozen=True, slots=True)
class ReadyLane:
    """Its queued jobs that wait for no other job."""

    lane: backlog.Lane
    jobs: int
    oldest: datetime
    is_paused: bool


def ready_lanes() -> list[ReadyLane]:
    """Longest waiting first."""
    ready = Job.objects.filter(state=State.QUEUED, unmet=0).values_list("lane")
    counts = dict(ready.annotate(first=Min("id"), count=Count("*")).values_list("first", "count"))
    rows = Job.objects.filter(pk__in=counts).values_list("id", "submitted_at", "queue__paused", *lanes.COLUMNS)
    found = [
        ReadyLane(lanes.from_columns(*lane), counts[first], since, is_paused) for first, since, is_paused, *lane in rows
    ]
    return sorted(found, key=lambda each: each.oldest)


def pool_demand(ready: list[ReadyLane], chooser: Chooser, ledger: Ledger) -> tuple[PoolDemand, PoolDemand]:
    """All of it, and the part that no max, sweep's cap or pause holds back: more nodes would start only that."""
    waiting, within_quota = PoolDemand(), PoolDemand()
    charged = Counter(ledger.charged)
    places = {sweep: cap.most - cap.admitted for sweep, cap in SqlBacklog(timezone.now()).caps.items()}
    for each in ready:
        needs = chooser.needs(each.lane)
        if needs.impossibility:
            continue
        rooms = (
            (most - charged[slot]) // needs.charges[slot] + 1 for slot, most in needs.limited if needs.charges[slot]
        )
        allowed = 0 if each.is_paused else max(0, min([each.jobs, places.get(each.lane.sweep, each.jobs), *rooms]))
        if each.lane.sweep in places:
            places[each.lane.sweep] -= allowed
        charged.update({slot: amount * allowed for slot, amount in needs.charges.items()})
        for place, amount in _on_first_pools(chooser, each.lane):
            waiting[place] += amount * each.jobs
            within_quota[place] += amount * allowed
    return waiting, within_quota


def _on_first_pools(chooser: Chooser, lane: backlog.Lane) -> Iterator[tuple[tuple[str, str], int]]:
    for pods in chooser.choices(lane).groups:
        first = pods.options[0]
        for resource, amount in pods.on(first).needs.items():
            yield (first.pool, resource), amount * pods.replicas
