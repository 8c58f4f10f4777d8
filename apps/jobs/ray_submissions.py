"""Jobs as Ray's client submits, finds and deletes them."""

import contextlib
import secrets
from dataclasses import replace

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from apps.audit import services as audit
from apps.jobs import control, ray_packages, submission, templates, transitions
from apps.jobs.models import Job, RaySubmission, Upload
from apps.jobs.selectors import may_control, parse_id, visible_jobs
from apps.quotas.selectors import StoredTree
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput, NotFound, did_you_mean, quoted
from fairturn.domain.fields import Field
from fairturn.domain.ray_requests import TEMPLATE, read_request
from fairturn.domain.states import FINISHED
from fairturn.domain.text import is_storable

JOB_ID_PREFIX = "fairturn-"
"""A bare number could be taken for a submission id, such as a build's."""
ENDED_JOBS_LISTED = 1000


def own_leaf(user: User, quota: str, stored: StoredTree) -> str:
    """Another department's quota is refused in the same words as one that does not exist."""
    leaves, leaf = stored.own_leaves(user), quota.rpartition("/")[2]
    if leaf in leaves and quota in (leaf, stored.tree.path(leaf)):
        return leaf
    choices = f"; yours are {', '.join(leaves[:20])}" if leaves else "; ask a site admin for a role"
    if not quota:
        raise InvalidInput(f"the address must end with /ray/QUOTA{choices}")
    raise InvalidInput(f"you have no leaf quota {quoted(quota)}{did_you_mean(leaf, leaves) or choices}")


def submit(*, actor: User, quota: str, body: Field) -> RaySubmission:
    stored = StoredTree()
    leaf = own_leaf(actor, quota, stored)
    request = read_request(
        body, lambda name: templates.spec_of(actor=actor, department_id=stored.department_id(leaf), name=name)
    )
    spec, upload = ray_packages.resolve(actor, replace(request.spec, quota=leaf))
    if TEMPLATE in request.metadata and "working_dir" not in request.runtime_env:
        saved = templates.visible_templates(actor).filter(department=stored.department_id(leaf))
        upload = Upload.objects.filter(templates__in=saved.filter(name=request.metadata[TEMPLATE])).first()
    job = submission.rehearse(
        actor=actor, submission=submission.Submission(spec, upload=upload, warnings=body.warnings)
    )
    row = RaySubmission(
        submission_id=request.submission_id or f"raysubmit_{secrets.token_hex(8)}",
        scope=f"{job.queue_id}/{job.department_id or ''}",
        entrypoint=spec.entrypoint,
        metadata=request.metadata,
        runtime_env=request.runtime_env,
    )
    with transaction.atomic():
        submission.enqueue(job, f"Submitted by {actor.username} with Ray's client, as {row.submission_id}")
        row.job = job
        try:
            row.save()
        except IntegrityError:
            # Ray's own words, which scripts look for.
            raise Conflict(
                f"Job with submission_id {row.submission_id} already exists. Please use a different submission_id"
            ) from None
    return row


def listed(user: User, quota: str) -> list[Job]:
    """All that are unfinished, and the newest of the rest; oldest first."""
    jobs = _in_quota(user, own_leaf(user, quota, StoredTree()))
    ended = jobs.filter(state__in=FINISHED).order_by("-id")[:ENDED_JOBS_LISTED]
    # In this order, one that ends between the two queries is in the second.
    by_id = {job.pk: job for part in (jobs.exclude(state__in=FINISHED), ended) for job in part}
    return [by_id[pk] for pk in sorted(by_id)]


def find(user: User, quota: str, ray_id: str) -> Job:
    """By its submission id, or else by its job id."""
    if is_storable(quota + ray_id):
        jobs = _in_quota(user, quota.rpartition("/")[2])
        job = jobs.filter(ray_submission__submission_id=ray_id).order_by("id").last()
        if job is None and ray_id.startswith(JOB_ID_PREFIX):
            job = jobs.filter(pk=parse_id(ray_id.removeprefix(JOB_ID_PREFIX)) or 0).first()
        if job:
            return job
    own_leaf(user, quota, StoredTree())
    raise NotFound(f"Job {ray_id} does not exist")


def stop(*, actor: User, job: Job) -> bool:
    """False if it had ended."""
    with contextlib.suppress(Conflict):
        control.cancel(actor=actor, job_id=job.pk)
        return True
    return False


@transaction.atomic
def delete(*, actor: User, job: Job) -> None:
    """Frees its submission id. The job, its log and its bills stay."""
    if not may_control(actor, job):
        raise Forbidden(f"only its submitter or a manager of its department may delete job {job.pk}")
    if job.state not in FINISHED:
        raise Conflict(
            f"Attempted to delete job '{job.ray_submission}', but it is in a non-terminal state; stop it first"
        )
    locked = transitions.lock(job.pk)
    if RaySubmission.objects.filter(job=job).delete()[0]:
        transitions.note(locked, f"Deleted from Ray's list by {actor.username}")
        audit.record(
            actor=actor, action="job.hide", subject=str(job), detail=f"from Ray's client: {job.ray_submission}"
        )


def _in_quota(user: User, leaf: str) -> QuerySet[Job]:
    jobs = visible_jobs(user).filter(queue__quota__name=leaf, ray_submission__isnull=False)
    return jobs.select_related("ray_submission")
