"""What people do to a job after submitting it."""

from dataclasses import replace

from django.contrib.auth.models import User
from django.db import transaction

from apps.accounts.models import Role
from apps.accounts.selectors import manages, roles_of
from apps.audit import services as audit
from apps.jobs import attempts, lanes, transitions
from apps.jobs.models import Job
from apps.jobs.selectors import get_job, may_control
from apps.jobs.wake import wake_scheduler
from fairturn.domain.durations import format_duration
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput
from fairturn.domain.extensions import Extension
from fairturn.domain.states import FINISHED, WAITING, Outcome, State
from fairturn.engine.lifecycle import Ending

EXTENSIBLE = WAITING | {State.STARTING, State.RUNNING}


@transaction.atomic
def cancel(*, actor: User, job_id: str | int) -> None:
    job = _begin(actor, job_id, "cancel", allowed_in=frozenset(State) - FINISHED)
    withdraw(job, f"Cancelled by {actor.username}")


def withdraw(job: Job, cause: str) -> None:
    """The caller holds the lock of this unfinished job."""
    if job.state in WAITING:
        transitions.move(job, State.CANCELLED, cause)
    elif job.state != State.STOPPING:
        attempts.stop(attempts.open_attempts().get(job=job), Ending(Outcome.CANCELLED, cause))
    elif not job.cancel_requested:
        Job.objects.filter(pk=job.pk).update(cancel_requested=True)
        transitions.note(job, cause)


@transaction.atomic
def hold(*, actor: User, job_id: str | int) -> None:
    job = _begin(actor, job_id, "hold", allowed_in=frozenset({State.QUEUED}))
    transitions.move(job, State.HELD, f"Held by {actor.username}")


@transaction.atomic
def release(*, actor: User, job_id: str | int) -> None:
    job = _begin(actor, job_id, "release", allowed_in=frozenset({State.HELD}))
    transitions.move(job, State.QUEUED, f"Released by {actor.username}")


@transaction.atomic
def set_priority(*, actor: User, job_id: str | int, priority: int) -> None:
    job = _begin(actor, job_id, "reprioritise", allowed_in=frozenset(State) - FINISHED, detail=f"to {priority}")
    if not actor.is_superuser and priority > job.priority:
        check_priority(roles_of(actor)[job.department_id or 0], priority)
    Job.objects.filter(pk=job.pk).update(priority=priority)
    transitions.note(job, f"Priority changed from {job.priority} to {priority} by {actor.username}")


@transaction.atomic
def extend(*, actor: User, job_id: str | int, extension: Extension) -> None:
    """A pass that had decided to end the job looks at its limit again under the job's lock."""
    job = transitions.lock(get_job(actor, job_id).pk)
    if not manages(actor, job.department_id):
        raise Forbidden(f"only a manager of its department may extend the time limit of job {job.pk}")
    if job.state not in EXTENSIBLE:
        raise Conflict(f"cannot extend job {job.pk}: it is {job.state}")
    if job.time_limit is None:
        raise Conflict(f"cannot extend job {job.pk}: it has no time limit")
    limit = extension.applied_to(job.time_limit)
    old, new = format_duration(job.time_limit), format_duration(limit)
    if limit < job.time_limit:
        raise InvalidInput(
            f"{new} is less than its present limit, {old}; to add time, write +{new}", field="time_limit"
        )
    if limit > job.time_limit:
        lane = lanes.saved_like(job, replace(lanes.of_job(job), time_limit=limit))
        Job.objects.filter(pk=job.pk).update(time_limit=limit, lane=lane)
        transitions.note(job, f"Time limit extended from {old} to {new} by {actor.username}")
        audit.record(actor=actor, action="job.extend", subject=str(job), detail=f"from {old} to {new}")
        wake_scheduler()


@transaction.atomic
def force_release(*, actor: User, job_id: str | int) -> None:
    """Frees the quota of an attempt whose pods will not go, such as those of a dead node. They may still be running."""
    if not actor.is_superuser:
        get_job(actor, job_id)
        raise Forbidden("only site admins may release an attempt that is stuck in stopping")
    job = _begin(actor, job_id, "force-release", allowed_in=frozenset({State.STOPPING}))
    attempt = attempts.open_attempts().get(job=job)
    left = f" ({attempt.progress})" if attempt.progress else ""
    transitions.note(
        job, f"Attempt {attempt.number} was released by {actor.username} before it was seen to be gone{left}"
    )
    attempts.close(attempt)


ACTIONS = {"cancel": cancel, "hold": hold, "release": release, "force-release": force_release}


def check_priority(role: Role, priority: int) -> None:
    if priority > role.max_priority:
        raise Forbidden(
            f"{priority} is above the highest for the role {role.name}, {role.max_priority}", field="priority"
        )


def _begin(actor: User, job_id: str | int, verb: str, *, allowed_in: frozenset[State], detail: str = "") -> Job:
    """Lock the job for a change, which is audited and wakes the scheduler if its transaction commits."""
    job = transitions.lock(get_job(actor, job_id).pk)
    if not may_control(actor, job):
        raise Forbidden(f"only its submitter or a manager of its department may {verb} job {job.pk}")
    if job.state not in allowed_in:
        raise Conflict(f"cannot {verb} job {job.pk}: it is {job.state}")
    audit.record(actor=actor, action=f"job.{verb}", subject=str(job), detail=detail)
    wake_scheduler()
    return job
