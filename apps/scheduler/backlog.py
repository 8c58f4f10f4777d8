"""The engine's backlog, over SQL."""

import sys
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from django.db.models import F, OuterRef, Q, Subquery

from apps.jobs import lanes, models
from apps.jobs.selectors import QUEUE_ORDER
from fairturn.domain.states import State
from fairturn.engine.backlog import WaitingJob

_PAGE = 100
_COLUMNS = ("id", "priority", "submitted_at")


def waiting_job(job: models.Job) -> WaitingJob:
    """A job that is not saved yet comes after all others."""
    return WaitingJob(job.pk or sys.maxsize, lanes.of_job(job), job.priority, job.submitted_at.timestamp())


class SqlBacklog:
    def __init__(self, now: datetime) -> None:
        ready = Q(not_before=None) | Q(not_before__lte=now)
        self._queued = models.Job.objects.filter(ready, state=State.QUEUED, unmet=0).order_by(*QUEUE_ORDER)

    def heads(self) -> list[WaitingJob]:
        return self._heads

    def behind(self, job: WaitingJob) -> Iterator[WaitingJob]:
        while True:
            later = Q(priority__lt=job.priority) | Q(priority=job.priority, id__gt=job.id)
            page = list(self._queued.filter(later, lane=job.lane.id).values_list(*_COLUMNS)[:_PAGE])
            for job_id, priority, submitted_at in page:
                job = WaitingJob(job_id, job.lane, priority, submitted_at.timestamp())
                yield job
            if len(page) < _PAGE:
                return

    @cached_property
    def _heads(self) -> list[WaitingJob]:
        """One index probe for each lane, however deep the lanes are."""
        first = self._queued.filter(lane=OuterRef("pk"))[:1]
        rows = models.Lane.objects.annotate(
            head=Subquery(first.values("id")),
            rank=Subquery(first.values("priority")),
            since=Subquery(first.values("submitted_at")),
            leaf=F("queue__quota__name"),
            username=F("user__username"),
        )
        return [
            WaitingJob(row.head, lanes.for_engine(row, row.leaf, row.username), row.rank, row.since.timestamp())
            for row in rows.exclude(head=None)
        ]
