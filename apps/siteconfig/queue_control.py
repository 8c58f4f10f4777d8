"""Pausing, draining and resuming a queue: changes of configuration that a department's managers may make too."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from apps.accounts.selectors import manages
from apps.audit import services as audit
from apps.jobs import attempts
from apps.jobs.selectors import jobs_left, queue_state
from apps.jobs.wake import wake_scheduler
from apps.queues.models import Queue
from apps.queues.selectors import queues_by_leaf
from apps.quotas.selectors import StoredTree
from apps.siteconfig import revisions
from apps.siteconfig.services import locked_site
from apps.siteconfig.store import store
from fairturn.domain.errors import Forbidden, InvalidInput, NotFound, did_you_mean, quoted
from fairturn.domain.states import Outcome
from fairturn.engine.lifecycle import Ending

VERBS: dict[str, dict[str, Any]] = {
    "pause": {"paused": True},
    "drain": {"draining": True},
    "resume": {"paused": False, "draining": False},
}


@dataclass(frozen=True, slots=True)
class QueueChange:
    queue: Queue
    requeued: list[int] = field(default_factory=list)
    left_running: list[int] = field(default_factory=list)
    """Those that were to be requeued, but are not preemptible."""

    @property
    def jobs_left(self) -> int | None:
        return jobs_left(self.queue)

    @property
    def summary(self) -> str:
        parts = [f"The queue of {self.queue.quota} is {queue_state(self.queue)}."]
        if self.requeued:
            parts.append(f"Jobs going back into it: {_listed(self.requeued)}.")
        if self.left_running:
            parts.append(f"Not preemptible, so left running: {_listed(self.left_running)}.")
        return " ".join(parts)


@transaction.atomic
def act(*, actor: User, name: str, verb: str, requeue: bool = False) -> QueueChange:
    """The name is the queue's or its leaf's. A plan made before this is void, since the version rises."""
    if requeue and verb != "pause":
        raise InvalidInput("goes only with pause: any other queue would start its jobs again", field="requeue")
    site, stored = locked_site(), StoredTree()
    leaf, queue = _find(actor, name, stored)
    if not manages(actor, stored.department_id(leaf)):
        raise Forbidden(f"only a manager of its department may {verb} the queue of {leaf}")
    rules = replace(site.queues[leaf], **VERBS[verb])
    if is_changed := rules != site.queues[leaf]:
        after = replace(site, queues={**site.queues, leaf: rules})
        store(after)
        revisions.record(actor=actor, before=site, after=after, note=verb.capitalize())
        queue.refresh_from_db()
    change = _requeue(actor, queue) if requeue else QueueChange(queue)
    if is_changed or change.requeued:
        detail = f"requeued jobs {_listed(change.requeued)}" if change.requeued else ""
        audit.record(actor=actor, action=f"queue.{verb}", subject=queue.name, detail=detail)
        wake_scheduler()
    return change


def _find(actor: User, name: str, stored: StoredTree) -> tuple[str, Queue]:
    queues, own = queues_by_leaf(), stored.own_leaves(actor)
    leaves = [name] if name in own else [leaf for leaf in own if queues[leaf].name == name]
    if not leaves:
        raise NotFound(f"there is no queue {quoted(name)}{did_you_mean(name, own)}")
    if len(leaves) > 1:  # dashes in quotas' names can make two paths read alike
        raise InvalidInput(f"{name} is the queue of both {' and '.join(leaves)}; name the leaf")
    return leaves[0], queues[leaves[0]]


def _requeue(actor: User, queue: Queue) -> QueueChange:
    change = QueueChange(queue)
    ending = Ending(Outcome.PREEMPTED, f"Preempted because {actor.username} paused its queue")
    for attempt in attempts.open_attempts().filter(job__queue=queue, outcome="").order_by("job_id"):
        if attempt.job.lane.preemptible:
            attempts.stop(attempt, ending)
            change.requeued.append(attempt.job_id)
        else:
            change.left_running.append(attempt.job_id)
    return change


def _listed(job_ids: list[int]) -> str:
    return ", ".join(map(str, job_ids))
