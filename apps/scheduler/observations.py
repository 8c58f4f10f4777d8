"""Writing down what was seen of an attempt, whether a worker asked or the watcher was told."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence

from django.db import transaction
from django.utils import timezone

from apps.jobs import attempts, transitions
from apps.jobs.models import Allocation, Attempt
from apps.jobs.wake import wake_scheduler
from apps.pools.models import Pool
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
        if seen.asked and seen.asked != attempt.asked:
            attempts.update(attempt, asked=seen.asked)
            wake_scheduler()
        if attempt.launched_at is None and not target.never_queued:
            attempts.update(attempt, launched_at=timezone.now())
        # A short job can run and end between two looks.
        if attempt.running_at is None and seen.phase in (Phase.RUNNING, Phase.SUCCEEDED):
            attempts.mark_running(attempt)
    if seen.has_ended and (may_run or seen.phase is Phase.SUCCEEDED):
        outcome = Outcome.CANCELLED if target.never_queued and seen.phase is Phase.ABSENT else _OUTCOMES[seen.phase]
        is_a_clue = outcome is Outcome.FAILED and attempt.running_at and attempt.trouble not in seen.cause
        cause = f"{seen.cause}. {attempt.trouble}" if is_a_clue else seen.cause
        if seen.lost_group and _is_on_spot(attempt, seen.lost_group):
            cause = f"Its spot capacity was reclaimed. {cause}"
        attempts.stop(attempt, Ending(outcome, cause, seen.final))
        attempt.refresh_from_db()


def record_binding(rows: Sequence[Allocation], bound: Bound, pool_of: Callable[[str], str]) -> bool:
    """For the rows of one group. A pod counts on its planned node until it is bound. True if anything changed."""
    rows, left = sorted(rows, key=lambda row: (row.shrinking, row.extra)), Counter(bound.nodes)
    found = []
    for row in rows:
        found.append(Counter(row.nodes) & left)
        left -= found[-1]
    changed = False
    for row, nodes in zip(rows, found, strict=True):
        planned = Counter(row.nodes) - nodes
        # A replacement may be bound while the pod before it is still there.
        elsewhere = Counter(itertools.islice(left.elements(), None if row is rows[-1] else _vacant(row, nodes)))
        left -= elsewhere
        nodes += elsewhere
        nodes += Counter(itertools.islice(planned.elements(), _vacant(row, nodes)))
        values = {"nodes": dict(nodes), "needs": bound.needs, "pool": row.pool or pool_of(next(iter(bound.nodes)))}
        if any(getattr(row, name) != value for name, value in values.items()):
            changed = bool(Allocation.objects.filter(pk=row.pk, until=None).update(**values))
    return changed


def _vacant(row: Allocation, nodes: Counter[str]) -> int:
    return max(0, row.replicas - nodes.total())


def _is_on_spot(attempt: Attempt, group: str) -> bool:
    return Pool.objects.filter(name__in=attempt.allocations.filter(group=group).values("pool"), spot=True).exists()


def _record_trouble(attempt: Attempt, trouble: str) -> None:
    """The history gets each kind once in a row; what follows the colon changes by the second."""
    if trouble and trouble.partition(":")[0] != attempt.trouble.partition(":")[0]:
        with transaction.atomic():
            transitions.note(transitions.lock(attempt.job_id), trouble)
    # Once it has run, a pod that was killed is soon replaced, but is still worth knowing of if the job then fails.
    if trouble or attempt.running_at is None:
        attempts.update(attempt, trouble=trouble)
