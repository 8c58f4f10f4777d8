"""Turning a job spec into a queued job."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from apps.accounts.limits import within_limit
from apps.accounts.models import Role
from apps.audit import services as audit
from apps.jobs import dependencies, lanes, transitions, uploads, vetting
from apps.jobs.backend import configured_backend
from apps.jobs.control import check_priority
from apps.jobs.models import Job, Upload
from apps.jobs.wake import wake_scheduler
from apps.pools.selectors import current_pool_orders, load_chooser
from apps.queues.models import Queue
from apps.quotas.models import Quota, SiteSettings
from apps.quotas.selectors import StoredTree
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput, Problem, did_you_mean, quoted
from fairturn.domain.jobspec import JobSpec
from fairturn.domain.shape import Shape
from fairturn.engine.backlog import Lane
from fairturn.engine.cluster import Cluster
from fairturn.engine.elastic import never_grows


@dataclass(frozen=True, slots=True)
class Submission:
    spec: JobSpec
    source: str = ""
    upload: Upload | None = None
    warnings: Sequence[Problem] = ()
    idempotency_key: str = ""
    granted: Mapping[str, Role] = field(default_factory=dict)
    """By leaf: a role for a submitter who has none there."""

    @property
    def digest(self) -> str:
        return lanes.digest([self.spec.to_stored(), self.source, self.upload and self.upload.digest])


def submit(*, actor: User, submission: Submission) -> Job:
    """A repeat of an earlier request with the same idempotency key gives that request's job."""
    if earlier := _earlier(actor, submission):
        return earlier
    job = rehearse(actor=actor, submission=submission)
    try:
        enqueue(job, f"Submitted by {actor.username}")
    except IntegrityError:
        if earlier := _earlier(actor, submission):
            return earlier
        raise
    return job


def rehearse(*, actor: User, submission: Submission) -> Job:
    """The job as it would be queued, with every check made and nothing saved."""
    job = draft(actor=actor, submission=submission)
    _refuse_if_draining(job.queue)
    return job


def draft(*, actor: User, submission: Submission) -> Job:
    """Checks the job, but not whether its queue takes new ones: an edit of a job that is in it passes here too."""
    spec, stored = submission.spec, StoredTree()
    usable = {**submission.granted, **stored.usable_leaves(actor)}
    leaf = _choose_leaf(spec, stored, usable)
    job = unchecked(actor, submission, leaf, stored)
    if role := usable[leaf]:
        job.priority = role.default_priority if spec.priority is None else spec.priority
        check_priority(role, job.priority)
    job.drafted_after = dependencies.find_parents(actor, spec.after, job.department_id)
    job.unmet = dependencies.count_unmet(job.drafted_after)
    backend, chooser = configured_backend(), load_chooser(stored, hopeful=True)
    if backend.is_kubernetes:
        job.warnings += vetting.vet(spec, leaf, stored, list(chooser.cluster.pools.values()))
        if spec.namespace not in (None, job.namespace):
            job.warnings.append(f"It runs in the namespace {job.namespace}: {spec.namespace} is not its quota's")
    lane = lanes.of_job(job)
    if refusal := chooser.impossibility(lane) or never_grows(chooser, lane):
        raise InvalidInput(refusal, field="resources")
    job.warnings += backend.review(spec, has_code=submission.upload is not None, settings=stored.settings)
    job.warnings += _unused_placement(spec, chooser.cluster)
    return job


def unchecked(actor: User, submission: Submission, leaf: str, stored: StoredTree) -> Job:
    spec, queue = submission.spec, Queue.objects.select_related("quota").get(quota__name=leaf)
    namespace = vetting.namespace_for(spec.namespace, leaf, stored)
    shape = Shape.of(spec, current_pool_orders(), namespace)
    return Job(
        name=spec.name,
        user=actor,
        department_id=stored.department_id(leaf),
        queue=queue,
        lane=lanes.draft_lane(
            queue, actor, Lane(0, leaf, spec.demand, spec.preemptible, shape, time_limit=spec.time_limit)
        ),
        priority=spec.priority or 0,
        time_limit=spec.time_limit,
        namespace=namespace,
        stored_spec=spec.to_stored(),
        source=submission.source,
        upload=submission.upload,
        warnings=list(map(str, submission.warnings)),
        idempotency_key=submission.idempotency_key,
        request_digest=submission.digest if submission.idempotency_key else "",
    )


@transaction.atomic
def enqueue(job: Job, message: str) -> None:
    parents = job.parents
    secure_place(job)
    transitions.create(job, message)
    if parents:
        job.after.add(*parents)
    if modules := uploads.stored_modules(job):
        job.modules.add(*modules)
    audit.record(actor=job.user, action="job.submit", subject=str(job))
    wake_scheduler()


def secure_place(job: Job) -> None:
    """Until the transaction ends, the draft's queue stays open and its parents stay as they are."""
    if job.unmet:
        # A pass locks jobs in any order, but only under this lock, so it cannot deadlock with those of the parents.
        SiteSettings.load(lock=True)
    # A save of configuration takes the same lock before it drains a queue, or looks for jobs in a leaf that it removes.
    Quota.objects.select_for_update(no_key=True).get(pk=job.queue.quota_id)
    queue = Queue.objects.get(pk=job.queue_id)
    if queue.archived:
        raise InvalidInput(f"the leaf quota {job.queue.quota} has just been removed", field="quota")
    if job.drafted_after is not None:
        _refuse_if_draining(queue)
    if job.unmet:
        job.unmet = dependencies.count_unmet(dependencies.lock_parents(job.parents))
    job.lane = lanes.saved(job.lane)


def _refuse_if_draining(queue: Queue) -> None:
    if queue.draining:
        raise Conflict(
            f"the queue of {queue.quota} is draining, and takes no new jobs until a manager resumes it", field="quota"
        )


def _unused_placement(spec: JobSpec, cluster: Cluster) -> list[str]:
    if not cluster.pools:
        asks = spec.spot or any(group.pools or group.gpu_models for group in spec.groups)
        return ["pools, gpu_models and spot have no effect: the site has no node pools"] * asks
    unknown = sorted({name for group in spec.groups for name in group.pools} - cluster.pools.keys())
    return [f"There is no pool {quoted(name)}{did_you_mean(name, cluster.pools)}" for name in unknown]


def refuse_key_beyond_limit(actor: User, earlier: Job) -> None:
    """Keys are a user's, whose tokens may be limited to different quotas."""
    if not within_limit(actor, [earlier.queue.quota.name]):
        raise Conflict("this key was used in a quota that this token may not use", field="Idempotency-Key")


def _earlier(actor: User, submission: Submission) -> Job | None:
    if not submission.idempotency_key:
        return None
    job = Job.objects.filter(user=actor, idempotency_key=submission.idempotency_key).first()
    if job:
        refuse_key_beyond_limit(actor, job)
    if job and job.request_digest != submission.digest:
        raise Conflict(f"this key was used for job {job.pk}, with a different request", field="Idempotency-Key")
    return job


def _choose_leaf(spec: JobSpec, stored: StoredTree, usable: Mapping[str, Role | None]) -> str:
    tree = stored.tree
    choices = f"you may use {', '.join(list(usable)[:20])}" if usable else "ask a site admin for a role"
    if not stored.rows:
        raise InvalidInput("the site has no quota tree yet; a site admin must apply one", field="quota")
    name = spec.quota or stored.leaves_by_namespace().get(spec.namespace or "")
    if name is None:
        if len(usable) > 1:
            raise InvalidInput(f"is required; {choices}", field="quota")
        if not usable:
            raise Forbidden(f"you may not submit to any quota; {choices}", field="quota")
        return next(iter(usable))
    leaf = name.rpartition("/")[2]
    if leaf not in tree.nodes or name not in (leaf, tree.path(leaf)):
        raise InvalidInput(
            f"there is no quota {quoted(name)}{did_you_mean(leaf, usable) or f'; {choices}'}", field="quota"
        )
    if not tree.is_leaf(leaf):
        raise InvalidInput(f"{leaf} is not a leaf, and only leaves have queues; {choices}", field="quota")
    if leaf not in usable:
        raise Forbidden(f"you may not submit to the quota {leaf}; {choices}", field="quota")
    return leaf
