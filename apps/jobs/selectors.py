"""Jobs as each user may see them. Every page and route starts from `visible_jobs`."""

from collections import Counter, defaultdict
from dataclasses import replace

from django.contrib.auth.models import User
from django.db.models import Count, QuerySet
from django.utils import timezone

from apps.accounts.limits import is_limited_admin, quota_limit
from apps.accounts.models import Member
from apps.accounts.selectors import manages, roles_of
from apps.jobs.models import Attempt, Job
from apps.queues.models import Queue
from fairturn.backends.base import GONE, PodReport, PodState
from fairturn.domain.errors import NotFound, quoted
from fairturn.domain.states import ADMITTED, WAITING, State

MAX_ID = 2**63 - 1
QUEUE_ORDER = ("-priority", "id")


def visible_jobs(user: User) -> QuerySet[Job]:
    jobs = Job.objects.select_related("user", "queue__quota", "lane").defer("stored_spec", "source")
    if leaves := quota_limit(user):
        jobs = jobs.filter(queue__quota__name__in=leaves)
    if user.is_superuser or is_limited_admin(user):
        return jobs
    return jobs.filter(department__in=Member.objects.filter(user=user).values("department"))


def parse_id(text: str) -> int | None:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None


def get_job(user: User, job_id: str | int) -> Job:
    text = str(job_id)
    job = visible_jobs(user).filter(pk=parse_id(text) or 0).first()
    if job is None:
        raise NotFound(f"there is no job {quoted(text)}")
    return job


def get_attempt(job: Job, number: int | None) -> Attempt | None:
    """By default the latest, which a job that never started does not have."""
    if number is None:
        return job.attempts.last()
    attempt = job.attempts.filter(number=number).first()
    if attempt is None:
        raise NotFound(f"job {job.pk} has no attempt {number}", field="attempt")
    return attempt


def may_control(user: User, job: Job) -> bool:
    return job.user_id == user.pk or manages(user, job.department_id)


def managed_department_ids(user: User) -> set[int]:
    """By role. A site admin manages all the others too."""
    return {department for department, role in roles_of(user).items() if role.manager}


def time_left(job: Job) -> int | None:
    """Seconds until a running job reaches its time limit."""
    if job.state != State.RUNNING or job.time_limit is None:
        return None
    since = list(job.attempts.all())[-1].running_at  # all, because lists have fetched them
    return max(0, round(job.time_limit - (timezone.now() - since).total_seconds())) if since else None


def jobs_left(queue: Queue) -> int | None:
    """How many jobs a draining queue still has, waiting or running."""
    return queue.jobs.filter(state__in=WAITING | ADMITTED).count() if queue.draining else None


def unfinished_by_queue() -> defaultdict[int, Counter[str]]:
    """How many jobs each queue has in each state."""
    counts = defaultdict[int, Counter[str]](Counter)
    rows = Job.objects.filter(state__in=WAITING | ADMITTED).values_list("state", "queue").annotate(count=Count("*"))
    for state, queue_id, count in rows:
        counts[queue_id][state] = count
    return counts


def queue_state(queue: Queue, left: int | None = None) -> str:
    """Such as `open`, `paused` or `draining, with 3 jobs left`. Those are counted unless they are given."""
    left = jobs_left(queue) if left is None else left
    draining = f"draining, with {left:,} job{'s' * (left != 1)} left" if left else "drained, with no job left"
    return " and ".join(["paused"] * queue.paused + [draining] * queue.draining) or "open"


def pod_reports(attempt: Attempt | None) -> list[PodReport]:
    """What was saved of each pod after a failure; else the pods as they were last seen."""
    if attempt is None:
        return []
    saved = [PodReport(PodState(**row.state), row.log_tail, row.events) for row in attempt.pod_records.all()]
    pods = attempt.whereabouts.pods
    return saved or [PodReport(replace(pod, phase=GONE) if attempt.ended_at else pod) for pod in pods]
