"""The engine's backlog, over SQL."""

import sys
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery

from apps.jobs import lanes, models
from apps.jobs.selectors import QUEUE_ORDER
from fairturn.domain.states import ADMITTED, State
from fairturn.engine.backlog import Cap, WaitingJob

_PAGE = 100
_COLUMNS = ("id", "priority", "submitted_at")


def waiting_job(job: models.Job) -> WaitingJob:
    """A job that is not saved yet comes after all others."""
    return WaitingJob(job.pk or sys.maxsize, lanes.of_job(job), job.priority, job.submitted_at.timestamp())


def capped_sweeps() -> QuerySet[models.Sweep]:
    return models.Sweep.objects.filter(ended_at=None).exclude(max_running=None)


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
    def caps(self) -> dict[int, Cap]:
        """Only a pass admits jobs, so under the lease a count can only have fallen since."""
        admitted = models.Job.objects.filter(sweep=OuterRef("pk"), state__in=ADMITTED).values("sweep")
        rows = capped_sweeps().annotate(admitted=Subquery(admitted.annotate(count=Count("*")).values("count")))
        return {pk: Cap(most or 0, count or 0) for pk, most, count in rows.values_list("pk", "max_running", "admitted")}

    @cached_property
    def _heads(self) -> list[WaitingJob]:
        """One index probe for each lane, however deep the lanes are."""
        first = Subquery(self._queued.filter(lane=OuterRef("pk")).values("id")[:1])
        heads = models.Job.objects.filter(pk__in=models.Lane.objects.filter(sweep__ended_at=None).values(head=first))
        rows = heads.values_list(*_COLUMNS, *lanes.COLUMNS)
        found = (WaitingJob(row[0], lanes.from_columns(*row[3:]), row[1], row[2].timestamp()) for row in rows)
        return sorted(found, key=lambda job: job.lane.id)
