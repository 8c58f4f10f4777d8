"""Reasons, positions and use. None of them is stored: each is worked out when someone looks."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from django.contrib.auth.models import User
from django.db.models import prefetch_related_objects
from django.utils import timezone

from apps.jobs.attempts import is_stuck, open_attempts
from apps.jobs.models import Attempt, Job
from apps.jobs.selectors import QUEUE_ORDER, visible_jobs
from apps.queues.models import Queue
from apps.queues.selectors import queues_by_leaf
from apps.quotas.models import SiteSettings
from apps.quotas.selectors import StoredTree
from apps.scheduler import sync
from apps.scheduler.backlog import waiting_job
from apps.scheduler.snapshots import load_active, load_snapshot
from fairturn.domain.durations import format_duration
from fairturn.domain.periods import Period
from fairturn.domain.resources import Resources, nonzero
from fairturn.domain.site.model import QuotaNode
from fairturn.domain.states import ADMITTED, State
from fairturn.engine import reasons
from fairturn.engine.choices import Chooser
from fairturn.engine.cluster import Cluster
from fairturn.engine.explain import Explainer, Standing
from fairturn.engine.ledger import Ledger

DEEPEST_POSITION = 1000


@dataclass(frozen=True, slots=True)
class Estimate:
    """When a waiting job will start."""

    likely: datetime | None = None
    """None if it is unknown."""
    earliest: datetime | None = None
    latest: datetime | None = None
    note: str = ""
    made_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class JobStatus:
    job: Job
    reason: str
    position: int | None = None
    passed_over: bool = False
    stuck: bool = False
    """It has been stopping for longer than the site's stop_timeout."""
    estimate: Estimate | None = None

    @property
    def attempts(self) -> list[Attempt]:
        return list(self.job.attempts.all()) if self.job.pk else []

    @property
    def dashboard_command(self) -> str | None:
        if self.job.state != State.RUNNING or not (attempt := self.attempts[-1]).whereabouts.dashboard:
            return None
        host, _, port = attempt.whereabouts.dashboard.rpartition(":")
        service = f"service/{attempt.whereabouts.service or host.partition('.')[0]}"
        return shlex.join(["kubectl", "port-forward", "--namespace", attempt.namespace, service, f"8265:{port}"])


@dataclass(frozen=True, slots=True)
class QueueStatus:
    queue: Queue
    active: list[JobStatus] = field(default_factory=list)
    backoff: list[JobStatus] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class BudgetStatus:
    per: Period
    limits: Mapping[str, float]
    """Resource-hours by resource, and money under `cost`."""
    spent: Mapping[str, float]
    renews_at: datetime


@dataclass(frozen=True, slots=True)
class QuotaStatus:
    node: QuotaNode
    path: str
    guarantee: Resources
    used: Resources
    borrowed: Resources
    """Use beyond the guarantee, of the resources that anyone is guaranteed. The root has nobody to borrow from."""
    recent_share: float = 0
    budget: BudgetStatus | None = None


def job_statuses(jobs: Sequence[Job]) -> list[JobStatus]:
    prefetch_related_objects(jobs, "attempts__allocations")
    return list(map(_Reader().status, jobs))


def job_status(job: Job) -> JobStatus:
    return job_statuses([job])[0]


def stuck_job_ids(limit: int = 10) -> list[int]:
    long_ago = timezone.now() - timedelta(seconds=SiteSettings.load().stop_timeout)
    stuck = open_attempts().filter(stopping_at__lte=long_ago).order_by("stopping_at")
    return list(stuck.values_list("job_id", flat=True)[:limit])


def draft_status(job: Job) -> JobStatus:
    """How a job that is not saved would stand if it were submitted now."""
    ahead = job.queue.jobs.filter(state=State.QUEUED, priority__gte=job.priority)[:DEEPEST_POSITION].count()
    return JobStatus(job, _Reader().standing(job).reason, ahead + 1 if ahead < DEEPEST_POSITION else None)


def queue_statuses(user: User) -> list[QueueStatus]:
    reader, queues, statuses = _Reader(), queues_by_leaf(), []
    queued = visible_jobs(user).filter(state=State.QUEUED).order_by(*QUEUE_ORDER)
    for leaf in reader.stored.own_leaves(user):
        statuses.append(status := QueueStatus(queues[leaf]))
        for job in map(reader.status, queued.filter(queue=status.queue)[:DEEPEST_POSITION]):
            (status.backoff if job.passed_over else status.active).append(job)
    return statuses


def quota_statuses(user: User) -> list[QuotaStatus]:
    stored = StoredTree()
    tree = stored.tree
    used: dict[str, dict[str, int]] = {name: {} for name in tree.nodes}
    for (quota, resource), amount in Ledger(Chooser(tree, Cluster()), load_active()[0]).charged.items():
        if quota in used:  # the rest are nodes
            used[quota][resource] = amount
    statuses = []
    for name in stored.visible_quotas(user):
        node = tree.nodes[name]
        use = dict.fromkeys([*node.min, *node.max], 0) | used[name]
        guarantee = tree.guarantees[name]
        lent = () if node is tree.root else tree.governed
        borrowed = nonzero({each: max(0, use.get(each, 0) - guarantee.get(each, 0)) for each in lent})
        statuses.append(QuotaStatus(node, tree.path(name), guarantee, use, borrowed))
    return statuses


class _Reader:
    """Loads the snapshot once, and only if a queued job is asked about."""

    def __init__(self) -> None:
        self._positions: dict[int, dict[int, int]] = {}

    @cached_property
    def stored(self) -> StoredTree:
        return StoredTree()

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(load_snapshot(self.stored, hopeful=True)[0])

    @cached_property
    def _outage(self) -> str | None:
        return sync.outage()

    def status(self, job: Job) -> JobStatus:
        if job.state in ADMITTED:
            return self._admitted(job, list(job.attempts.all())[-1])
        if job.state != State.QUEUED:
            return JobStatus(job, job.cause)
        standing = self.standing(job)
        return JobStatus(job, standing.reason, self._position(job), standing.passed_over)

    def standing(self, job: Job) -> Standing:
        if job.not_before and (left := (job.not_before - timezone.now()).total_seconds()) > 0:
            reason = reasons.backing_off(job.cause, left, job.recycles, self.stored.settings.max_recycles)
            return Standing(reason, passed_over=True)
        standing = self._explainer.standing(waiting_job(job))
        return Standing(self._outage) if standing.can_start and self._outage else standing

    def _admitted(self, job: Job, attempt: Attempt) -> JobStatus:
        setback = attempt.setback and f"Trying again, because {attempt.setback}"
        if job.state != State.STOPPING:
            return JobStatus(job, setback or attempt.trouble or attempt.progress or job.cause)
        stuck = is_stuck(attempt, self.stored.settings)
        limit = format_duration(self.stored.settings.stop_timeout)
        flag = f"Stuck: it has been stopping for over {limit}, and a site admin can release its quota" * stuck
        return JobStatus(job, ". ".join(filter(None, (attempt.cause, setback or attempt.progress, flag))), stuck=stuck)

    def _position(self, job: Job) -> int | None:
        if job.queue_id not in self._positions:
            queued = Job.objects.filter(queue=job.queue_id, state=State.QUEUED).order_by(*QUEUE_ORDER)
            ids = queued.values_list("id", flat=True)[:DEEPEST_POSITION]
            self._positions[job.queue_id] = {job_id: position for position, job_id in enumerate(ids, 1)}
        return self._positions[job.queue_id].get(job.pk)
