"""Loading what the engine needs from the database."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from operator import attrgetter
from types import SimpleNamespace
from typing import TypeAlias

from django.db.models import Prefetch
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

Loaded: TypeAlias = tuple[Snapshot, dict[int, models.Attempt]]

# What the engine needs of an open allocation, its attempt and its job.
_COLUMNS = {
    **{name: name for name in ("group", "pool", "replicas", "each", "needs", "nodes", "extra", "shrinking")},
    **{
        name: f"attempt__{name}"
        for name in (
            *("job_id", "number", "outcome", "guarantee", "shared_by", "floors", "asked", "caps", "capped_until"),
            *("started_at", "launched_at", "running_at", "checkpointed_at"),
        )
    },
    **{name: f"attempt__job__{name}" for name in ("priority", "time_limit", "lane_id")},
    "preemptible": "attempt__job__lane__preemptible",
    "leaf": "attempt__job__queue__quota__name",
    "user": "attempt__job__user__username",
}
_columns_of = attrgetter(*(path.replace("__", ".") for path in _COLUMNS.values()))


def load_snapshot(stored: StoredTree, *, hopeful: bool = False) -> Loaded:
    """Also gives the open attempt of each active job.

    The queries see different moments, but only a pass adds use, so under the lease any error is on the safe side.
    """
    now, (active, attempts) = timezone.now(), load_active()
    return _snapshot(stored, now, active, hopeful=hopeful), attempts


def load_view(stored: StoredTree) -> Snapshot:
    """A hopeful snapshot, for those who only look."""
    return _snapshot(stored, timezone.now(), active_jobs(), hopeful=True)


def _snapshot(stored: StoredTree, now: datetime, active: list[ActiveJob], *, hopeful: bool) -> Snapshot:
    queues = queues_by_leaf()
    # In one join, SQLite may start from the jobs and read every one of them.
    held_for = models.Job.objects.select_related("lane", "queue__quota", "user").defer("stored_spec", "source")
    holds = models.Hold.objects.prefetch_related(Prefetch("job", held_for))
    chooser, backlog = load_chooser(stored, hopeful=hopeful), SqlBacklog(now)
    return Snapshot(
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


def load_active() -> tuple[list[ActiveJob], dict[int, models.Attempt]]:
    allocations = (
        models.Allocation.objects.filter(until=None)
        .select_related("attempt__job__lane", "attempt__job__queue__quota", "attempt__job__user")
        .defer("attempt__job__stored_spec", "attempt__job__source", "attempt__seen", "attempt__job__lane__stored_shape")
    )
    attempts = {allocation.attempt.job_id: allocation.attempt for allocation in allocations}
    return _active_jobs(list(map(_columns_of, allocations))), attempts


def active_jobs() -> list[ActiveJob]:
    """Several times as quick as `load_active`, since it makes no models."""
    return _active_jobs(list(models.Allocation.objects.filter(until=None).values_list(*_COLUMNS.values())))


def _active_jobs(values: Sequence[tuple[object, ...]]) -> list[ActiveJob]:
    rows = [SimpleNamespace(**dict(zip(_COLUMNS, each, strict=True))) for each in values]
    latest = {row.job_id: row for row in rows}
    held: dict[int, list[Placed]] = defaultdict(list)
    for row in rows:
        if not row.extra:
            held[row.job_id].append(_placed(row))
    elastic_lanes = models.Lane.objects.in_bulk({row.lane_id for row in rows if row.floors})
    jobs = (_active_job(row, held[job_id], elastic_lanes) for job_id, row in latest.items())
    return [*jobs, *(_extra(row) for row in rows if row.extra)]


def _extra(row: SimpleNamespace) -> ActiveJob:
    # A change of price splits its row, so its number says better than `since` how new it is.
    placed, since = _placed(row), row.started_at.timestamp()
    return ActiveJob(
        id=resizing.extra_id(row.job_id, row.extra),
        quota=row.leaf,
        holds=placed.charged,
        started_at=since,
        priority=row.priority,
        running_at=since,
        stopping=row.shrinking or bool(row.outcome),
        attempt=row.number,
        placement=(placed,) if placed.pool or placed.nodes else (),
        user=row.user,
        extra_of=(row.job_id, row.group),
    )


def _hold(row: models.Hold) -> Hold:
    awaits = tuple(map(tuple, row.awaits))
    return Hold(waiting_job(row.job), row.guarantee, awaits, from_stored(row.placement), row.shared_by)


def _placed(row: SimpleNamespace) -> Placed:
    return Placed(row.group, row.pool, times(row.each, row.replicas), row.needs, row.nodes)


def _active_job(row: SimpleNamespace, groups: list[Placed], elastic_lanes: dict[int, models.Lane]) -> ActiveJob:
    placement = tuple(group for group in groups if group.pool or group.nodes)
    job = ActiveJob(
        id=row.job_id,
        quota=row.leaf,
        holds=total(group.charged for group in groups),
        started_at=row.started_at.timestamp(),
        priority=row.priority,
        preemptible=row.preemptible,
        guarantee=row.guarantee,
        launched_at=_seconds(row.launched_at),
        running_at=_seconds(row.running_at),
        time_limit=row.time_limit,
        stopping=bool(row.outcome),
        attempt=row.number,
        placement=placement,
        checkpointed_at=_seconds(row.checkpointed_at),
        user=row.user,
        shared_by=row.shared_by,
    )
    if not row.floors:
        return job
    lane = lanes.for_engine(elastic_lanes[row.lane_id], row.leaf, row.user)
    caps = models.Attempt(caps=row.caps, capped_until=row.capped_until).present_caps
    return replace(job, stretches=elastic.stretches(lane, placement, row.asked, caps))


def _seconds(moment: datetime | None) -> float | None:
    return moment.timestamp() if moment else None
