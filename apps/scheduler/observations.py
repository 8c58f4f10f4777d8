"""Writing down what was seen of an attempt, whether a worker asked or the watcher was told."""

from collections import Counter
from collections.abc import Callable

from django.db import transaction
from django.utils import timezone

from apps.jobs import attempts, transitions
from apps.jobs.models import Allocation, Attempt
from fairturn.backends.base import Bound, Observation, Phase, Target
from fairturn.domain.states import Outcome
from fairturn.engine.lifecycle import Ending

_OUTCOMES = {
    Phase.SUCCEEDED: Outcome.SUCCEEDED,
    Phase.FAILED: Outcome.FAILED,
    Phase.LOST: Outcome.LOST,
    Phase.ABSENT: Outcome.LOST,
    Phase.REFUSED: Outcome.RECYCLED,
    Phase.WITHDRAWN: Outcome.CANCELLED,
}


def record(attempt: Attempt, target: Target, seen: Observation) -> None:
    """Leaves the given row as the database has it."""
    attempts.update(attempt, progress=seen.progress)
    may_run = attempt.may_run
    if may_run:
        if attempt.whereabouts != seen.whereabouts:
            attempt.seen = seen.whereabouts.to_stored()
            Attempt.objects.filter(attempts.may_run(), pk=attempt.pk).update(seen=attempt.seen)
        if not seen.has_ended:
            _record_trouble(attempt, seen.cause)
        if attempt.launched_at is None and not target.never_queued:
            attempts.update(attempt, launched_at=timezone.now())
        # A short job can run and end between two looks.
        if attempt.running_at is None and seen.phase in (Phase.RUNNING, Phase.SUCCEEDED):
            attempts.mark_running(attempt)
    if seen.has_ended and (may_run or seen.phase is Phase.SUCCEEDED):
        outcome = Outcome.CANCELLED if target.never_queued and seen.phase is Phase.ABSENT else _OUTCOMES[seen.phase]
        is_a_clue = outcome is Outcome.FAILED and attempt.running_at and attempt.trouble not in seen.cause
        cause = f"{seen.cause}. {attempt.trouble}" if is_a_clue else seen.cause
        attempts.stop(attempt, Ending(outcome, cause, seen.final))
        attempt.refresh_from_db()


def record_binding(row: Allocation, bound: Bound, pool_of: Callable[[str], str]) -> bool:
    """A pod counts on its planned node until it is bound. True if anything changed."""
    nodes, unbound = Counter(bound.nodes), row.replicas - sum(bound.nodes.values())
    for node, count in (Counter(row.nodes) - nodes).items():
        nodes[node] += max(0, min(count, unbound))
        unbound -= count
    values = {"nodes": dict(+nodes), "needs": bound.needs, "pool": row.pool or pool_of(next(iter(bound.nodes)))}
    if all(getattr(row, name) == value for name, value in values.items()):
        return False
    Allocation.objects.filter(pk=row.pk).update(**values)
    return True


def _record_trouble(attempt: Attempt, trouble: str) -> None:
    """The history gets each kind once in a row; what follows the colon changes by the second."""
    if trouble and trouble.partition(":")[0] != attempt.trouble.partition(":")[0]:
        with transaction.atomic():
            transitions.note(transitions.lock(attempt.job_id), trouble)
    # Once it has run, a pod that was killed is soon replaced, but is still worth knowing of if the job then fails.
    if trouble or attempt.running_at is None:
        attempts.update(attempt, trouble=trouble)
