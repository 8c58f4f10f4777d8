"""What a running job hears of its preemption, and what it says back."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from apps.jobs import attempts, transitions
from apps.jobs.models import Attempt
from fairturn import wakeup
from fairturn.domain.errors import Conflict
from fairturn.domain.states import Outcome

ROUTE = "attempt"


@dataclass(frozen=True, slots=True)
class Notice:
    reason: str
    deadline: datetime


def read(attempt: Attempt) -> Notice | None:
    """Asking earns the attempt its grace period. That it was told is on record before it can act on it."""
    if attempt.outcome != Outcome.PREEMPTED:
        attempts.update(attempt, listens=True)
        return None
    attempts.update(attempt, read_notice=True)
    return Notice(attempt.cause, attempt.stopping_at or timezone.now())


def report_checkpoint(attempt: Attempt) -> None:
    attempts.update(attempt, checkpointed_at=timezone.now())


@transaction.atomic
def report_ready(attempt: Attempt) -> None:
    """It has saved what it can, and needs no more of its grace period."""
    job = transitions.lock(attempt.job_id)
    if not Attempt.objects.filter(pk=attempt.pk, outcome=Outcome.PREEMPTED).update(read_notice=True):
        raise Conflict("this attempt has not been preempted")
    if attempts.end_grace(attempt):
        transitions.note(job, "It is ready to be stopped, before the end of its grace period")
        transaction.on_commit(wakeup.enqueue_reconcile)


def report_finished(attempt: Attempt) -> None:
    attempts.update(attempt, said_finished=True)


REPORTS = {"checkpoint": report_checkpoint, "ready": report_ready, "finished": report_finished}
