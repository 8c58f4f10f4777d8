"""Doing one thing to many jobs. Each is changed in a transaction of its own, so a refusal stops no other."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from apps.accounts.limits import is_limited_admin
from apps.jobs import control
from apps.jobs.models import Job
from apps.jobs.selectors import managed_department_ids, parse_id
from fairturn.domain.errors import Refusal, quoted
from fairturn.domain.fields import Field
from fairturn.domain.states import FINISHED, State

MOST_AT_ONCE = 1000

_UNFINISHED = frozenset(State) - FINISHED
_APPLIES_TO = {
    "cancel": _UNFINISHED,
    "hold": frozenset({State.QUEUED, State.HELD}),
    "release": frozenset({State.HELD}),
    "priority": _UNFINISHED,
}
VERBS = tuple(_APPLIES_TO)


@dataclass(frozen=True, slots=True)
class Change:
    verb: str
    priority: int = 0

    @classmethod
    def read(cls, request: Field) -> "Change":
        if (verb := request["action"].required().text()) not in VERBS:
            request["action"].fail(f"must be one of {', '.join(VERBS)}")
        return cls(verb, request["priority"].required().integer() if verb == "priority" else 0)


@dataclass(frozen=True, slots=True)
class Refused:
    job_id: str
    message: str


@dataclass(frozen=True, slots=True)
class Result:
    done: list[str] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)
    skipped: int = 0
    """They match, but are not the actor's to change, or their state leaves nothing to do."""
    left: int = 0
    cursor: str | None = None
    """The range of the ids of those that are left, which keeps out the jobs that are submitted later."""


def read_ids(ids: Field) -> tuple[str, ...]:
    if len(ids.items()) > MOST_AT_ONCE:
        ids.fail(f"names {len(ids.items()):,} jobs; the most is {MOST_AT_ONCE:,}")
    return ids.texts()


def change_listed(*, actor: User, change: Change, job_ids: Iterable[str]) -> Result:
    result = Result()
    # Cancelling goes from the newest: dependants before their parents, and waiting jobs before room is freed for them.
    for job_id in sorted(set(job_ids), key=lambda text: (len(text), text), reverse=change.verb == "cancel"):
        try:
            if change.verb == "priority":
                control.set_priority(actor=actor, job_id=job_id, priority=change.priority)
            else:
                control.ACTIONS[change.verb](actor=actor, job_id=job_id)
            result.done.append(job_id)
        except Refusal as refusal:
            result.refused.append(Refused(job_id, refusal.problem.message))
    return result


def change_matching(*, actor: User, change: Change, jobs: QuerySet[Job], cursor: Field) -> Result:
    """Up to `MOST_AT_ONCE` of them, so that no request runs for minutes."""
    ids, skipped = _due_ids(actor, change, _within(jobs, cursor))
    result = change_listed(actor=actor, change=change, job_ids=map(str, ids[:MOST_AT_ONCE]))
    return _with_rest(result, ids[MOST_AT_ONCE:], skipped)


def rehearse(*, actor: User, change: Change, jobs: QuerySet[Job], cursor: Field) -> Result:
    """Changes nothing, and so has all of them left."""
    return _with_rest(Result(), *_due_ids(actor, change, _within(jobs, cursor)))


def _due_ids(actor: User, change: Change, jobs: QuerySet[Job]) -> tuple[list[int], int]:
    """And how many are not due."""
    due = jobs.filter(_is_due(actor, change)).values_list("id", flat=True)
    ids = sorted(due, reverse=change.verb == "cancel")
    return ids, max(0, jobs.count() - len(ids))


def _with_rest(result: Result, left: list[int], skipped: int) -> Result:
    return replace(result, skipped=skipped, left=len(left), cursor=f"{min(left)}-{max(left)}" if left else None)


def _is_due(actor: User, change: Change) -> Q:
    due = Q(state__in=_APPLIES_TO[change.verb])
    if change.verb == "priority":
        due &= ~Q(priority=change.priority)
    if change.verb == "hold":
        due &= Q(state=State.QUEUED) | ~(control.HELD_BY_A_MANAGER | Q(user=actor))
    if actor.is_superuser or is_limited_admin(actor):
        return due
    return due & (Q(user=actor) | Q(department__in=managed_department_ids(actor)))


def _within(jobs: QuerySet[Job], cursor: Field) -> QuerySet[Job]:
    if not cursor:
        return jobs
    low, high = map(parse_id, cursor.text().partition("-")[::2])
    if low is None or high is None:
        cursor.fail(f"{quoted(cursor.text())} is not a cursor of a bulk action")
    return jobs.filter(id__range=(low, high))
