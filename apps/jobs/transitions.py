"""The only writer of a job's state."""

import heapq
import logging
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.jobs.models import Event, Hold, Job
from fairturn.domain.errors import Conflict
from fairturn.domain.states import FINISHED, MOVES, WAITING, State

logger = logging.getLogger(__name__)


def lock(job_id: int) -> Job:
    """Whoever changes a job or its attempts takes this lock first, and so acts on current rows."""
    return Job.objects.select_for_update(no_key=True).defer("source").get(pk=job_id)


def create(job: Job, message: str) -> None:
    job.save(force_insert=True)
    note(job, message, kind="submitted")


def note(job: Job, message: str, kind: str = "note") -> None:
    Event.objects.create(job=job, state=job.state, kind=kind, message=message)
    line = f"{job} is {job.state}" + (f": {message}" if message else "")
    transaction.on_commit(lambda: logger.info("%s", line, extra={"job_id": job.pk}))


@transaction.atomic
def move(job: Job, to: State, cause: str = "", *, kind: str = "", **changes: Any) -> None:
    """Compare-and-set on the state that the given row was read in. A job's end reaches its dependants at once."""
    _move_alone(job, to, cause, kind, **changes)
    if to == State.SUCCEEDED:
        _count_as_met(job)
    elif to in FINISHED:
        _cancel_dependants(job)


def how_it_ended(job: Job) -> str:
    return "was cancelled" if job.state == State.CANCELLED else job.state


def _move_alone(job: Job, to: State, cause: str, kind: str = "", **changes: Any) -> None:
    if to not in MOVES[State(job.state)]:
        raise Conflict(f"job {job.pk} is {job.state}, so it cannot become {to}")
    changes |= {"state": to, "cause": cause, "ended_at": timezone.now() if to in FINISHED else None}
    if not Job.objects.filter(pk=job.pk, state=job.state).update(**changes):
        raise Conflict(f"job {job.pk} is no longer {job.state}")
    if job.state == State.QUEUED:
        Hold.objects.filter(job=job).delete()
    for name, value in changes.items():
        setattr(job, name, value)
    note(job, cause, kind or to)


def _count_as_met(parent: Job) -> None:
    waiting = parent.dependants.filter(state__in=WAITING)
    # Locked by rising id, as everywhere, so that two parents which end at once take turns.
    locked = list(waiting.select_for_update(no_key=True, of=["self"]).only("name", "state", "unmet").order_by("id"))
    if locked:
        waiting.update(unmet=F("unmet") - 1)
    for job in locked:
        if job.unmet == 1:
            note(job, f"The last job that it waited for, {parent}, succeeded")


def _cancel_dependants(origin: Job) -> None:
    """A dependant's id is above its parents', so taking the lowest next locks all by rising id: no deadlock.

    Each job's dependants are read under its lock, which a submission that names it needs too, so none is missed.
    """
    due: list[int] = []
    causes: dict[int, str] = {}

    def doom_dependants_of(parent: Job) -> None:
        because = "" if parent is origin else f" because {origin} {how_it_ended(origin)}"
        for job_id in parent.dependants.filter(state__in=WAITING).values_list("id", flat=True):
            if job_id not in causes:
                causes[job_id] = f"It waited for {parent}, which {how_it_ended(parent)}{because}"
                heapq.heappush(due, job_id)

    doom_dependants_of(origin)
    while due:
        job = lock(heapq.heappop(due))
        if job.state in WAITING:
            _move_alone(job, State.CANCELLED, causes[job.pk])
            doom_dependants_of(job)
