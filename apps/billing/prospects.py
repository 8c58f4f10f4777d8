"""What the submit form says of a job as it is typed: whether it fits, would borrow, when it starts and its cost."""

from dataclasses import dataclass

from django.core.cache import cache

from apps.billing.estimates import CostEstimate, estimate_cost, likely_placement
from apps.jobs import lanes
from apps.jobs.models import Job
from apps.quotas.selectors import StoredTree
from apps.scheduler import estimates
from apps.scheduler.backlog import waiting_job
from apps.scheduler.snapshots import load_snapshot
from apps.scheduler.status import JobStatus, StatusReader
from fairturn.engine import reasons
from fairturn.engine.claims import on_present_nodes
from fairturn.engine.ledger import Ledger
from fairturn.engine.snapshot import Snapshot

FORECAST_KEPT = 20
"""Seconds. Most keystrokes change nothing that a forecast depends on."""


@dataclass(frozen=True, slots=True)
class Prospect:
    status: JobStatus
    """Its estimate is None if it takes a forecast, and none was asked for or made lately."""
    can_start: bool
    """As there is room, or by preempting."""
    borrows: bool
    cost: CostEstimate

    @property
    def has_room(self) -> bool:
        return self.status.reason == reasons.HAS_ROOM


def prospect_of(draft: Job, *, forecast: bool) -> Prospect:
    """Loads the snapshot once, besides what a forecast loads."""
    reader = StatusReader()
    standing, position = reader.standing(draft), reader.draft_position(draft)
    estimate = reader.plain_estimate(standing, position) or _forecast(draft, reader.stored, may_make=forecast)
    status = JobStatus(draft, standing.reason, position, estimate=estimate)
    borrows, cost = would_borrow(draft, reader.snapshot), estimate_cost(draft, reader.snapshot)
    return Prospect(status, standing.can_start, borrows, cost)


def would_borrow(draft: Job, snapshot: Snapshot | None = None) -> bool:
    """Beside the jobs that run now."""
    snapshot, waiting = snapshot or load_snapshot(StoredTree(), hopeful=True)[0], waiting_job(draft)
    if not waiting.lane.preemptible:
        return False
    ledger = Ledger(snapshot.chooser, snapshot.active)
    for hold in snapshot.holds:
        ledger.hold(on_present_nodes(ledger, hold))
    placement = likely_placement(snapshot, waiting) if snapshot.tree.pool_resources else ()
    return ledger.shelter(waiting.lane, placement) is None


def _forecast(draft: Job, stored: StoredTree, *, may_make: bool) -> estimates.Estimate | None:
    where = [stored.version, draft.queue_id, draft.user_id, draft.lane.shape]
    key = "forecast-" + lanes.digest([*where, draft.priority, draft.time_limit, draft.name, draft.spec.after])
    estimate: estimates.Estimate | None = cache.get(key)
    if estimate is None and may_make:
        estimate = estimates.for_draft(draft, stored)
        cache.set(key, estimate, FORECAST_KEPT)
    return estimate
