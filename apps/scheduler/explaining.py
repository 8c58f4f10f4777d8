"""An explainer that reads no more of the backlog than its reasons depend on."""

import math
from dataclasses import replace
from datetime import UTC, datetime

from apps.jobs.models import Job
from apps.scheduler.backlog import SqlBacklog
from fairturn.domain.states import State
from fairturn.engine.backlog import WaitingJob
from fairturn.engine.explain import Explainer
from fairturn.engine.snapshot import Snapshot


class _Unread(SqlBacklog):
    def heads(self) -> list[WaitingJob]:
        return []


def explainer_of(snapshot: Snapshot) -> Explainer:
    """One waiting job bears on another's reason only by blocking its queue, or by being owed a reservation.

    Where none can do either, no lane is read, which on a busy site is much of a page's time.
    """
    if any(rules.blocks_from < math.inf for rules in snapshot.queues.values()) or _has_overdue_job(snapshot):
        return Explainer(snapshot)
    return Explainer(replace(snapshot, backlog=_Unread(datetime.fromtimestamp(snapshot.now, UTC))))


def _has_overdue_job(snapshot: Snapshot) -> bool:
    """Ids rise with submission, and no queued job has ended, so an index has the oldest first."""
    queued = Job.objects.filter(state=State.QUEUED).order_by("ended_at", "id")
    submitted_at = queued.values_list("submitted_at", flat=True).first()
    return submitted_at is not None and submitted_at.timestamp() <= snapshot.now - snapshot.settings.reserve_after
