"""Loading what the engine needs from the database."""

from collections import defaultdict
from datetime import datetime

from django.utils import timezone

from apps.jobs import lanes, models, resizing
from apps.pools.selectors import load_chooser
from apps.queues.selectors import queues_by_leaf
from apps.quotas.selectors import StoredTree
from apps.scheduler.backlog import SqlBacklog, waiting_job
from apps.scheduler.metering import load_meter
from fairturn.domain.resources import times, total
from fairturn.engine import elastic
from fairturn.engine.placement import Placed, from_stored
from fairturn.engine.snapshot import ActiveJob, Hold, Snapshot


def load_snapshot(stored: StoredTree, *, hopeful: bool = False) -> tuple[Snapshot, dict[int, models.Attempt]]:
    """Also gives the open attempt of each active job.

    The queries see different moments, but only a pass adds use, so under the lease any error is on the safe side.
    """
    now = timezone.now()
    queues = queues_by_leaf()
    active, attempts = load_active()
    holds = models.Hold.objects.select_related("job__lane", "job__queue__quota", "job__user").defer(
        "job__stored_spec", "job__source"
    )
    chooser, backlog = load_chooser(stored, hopeful=hopeful), SqlBacklog(now)
    snapshot = Snapshot(
        now=now.timestamp(),
        chooser=chooser,
        backlog=backlog,
        active=active,
        holds=list(map(_hold, holds.order_by("id"))),
        queues={leaf: queue.rules for leaf, queue in queues.items()},
        last_turns={leaf: queue.last_turn for leaf, queue in queues.items()},
        settings=stored.settings,
        # A pass with nothing to order has no use for it.
        meter=load_meter(stored, chooser, now)
        if hopeful or backlog.heads() or any(job.stretches for job in active)
        else None,
    )
    return snapshot, attempts


def load_active() -> tuple[list[ActiveJob], dict[int, models.Attempt]]:
    allocations = (
        models.Allocation.objects.filter(until=None)
        .select_related("attempt__job__lane", "attempt__job__queue__quota", "attempt__job__user")
        .defer("attempt__job__stored_spec", "attempt__job__source", "attempt__seen", "attempt__job__lane__stored_shape")
    )
    attempts: dict[int, models.Attempt] = {}
    held: dict[int, list[Placed]] = defaultdict(list)
    extras = []
    for allocation in allocations:
        attempts[allocation.attempt.job_id] = allocation.attempt
        if allocation.extra:
            extras.append(_extra(allocation))
        else:
            held[allocation.attempt.job_id].append(_placed(allocation))
    return [*(_active_job(attempt, held[job_id]) for job_id, attempt in attempts.items()), *extras], attempts


def _extra(row: models.Allocation) -> ActiveJob:
    # A change of price splits its row, so its number says better than `since` how new it is.
    job, placed, since = row.attempt.job, _placed(row), row.attempt.started_at.timestamp()
    return ActiveJob(
        id=resizing.extra_id(job.pk, row.extra),
        quota=job.queue.quota.name,
        holds=placed.charged,
        started_at=since,
        priority=job.priority,
        running_at=since,
        stopping=row.shrinking or bool(row.attempt.outcome),
        attempt=row.attempt.number,
        placement=(placed,) if placed.pool or placed.nodes else (),
        user=job.user.username,
        extra_of=(job.pk, row.group),
    )


def _hold(row: models.Hold) -> Hold:
    awaits = tuple(map(tuple, row.awaits))
    return Hold(waiting_job(row.job), row.guarantee, awaits, from_stored(row.placement), row.shared_by)


def _placed(row: models.Allocation) -> Placed:
    return Placed(row.group, row.pool, times(row.each, row.replicas), row.needs, row.nodes)


def _active_job(attempt: models.Attempt, groups: list[Placed]) -> ActiveJob:
    job, placement = attempt.job, tuple(group for group in groups if group.pool or group.nodes)
    return ActiveJob(
        id=job.pk,
        quota=job.queue.quota.name,
        holds=total(group.charged for group in groups),
        started_at=attempt.started_at.timestamp(),
        priority=job.priority,
        preemptible=job.lane.preemptible,
        guarantee=attempt.guarantee,
        launched_at=_seconds(attempt.launched_at),
        running_at=_seconds(attempt.running_at),
        time_limit=job.time_limit,
        stopping=bool(attempt.outcome),
        attempt=attempt.number,
        placement=placement,
        checkpointed_at=_seconds(attempt.checkpointed_at),
        user=job.user.username,
        shared_by=attempt.shared_by,
        stretches=elastic.stretches(lanes.of_job(job), placement, attempt.asked, attempt.present_caps)
        if attempt.floors
        else (),
    )


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
