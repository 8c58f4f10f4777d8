"""Loading what a forecast starts from."""

from dataclasses import replace
from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from apps.jobs import dependencies, lanes
from apps.jobs.attempts import is_stuck
from apps.jobs.models import Attempt, Job, Lane
from apps.jobs.selectors import QUEUE_ORDER
from apps.queues.models import Queue
from apps.quotas.selectors import StoredTree
from apps.scheduler.snapshots import Loaded, load_snapshot
from fairturn.domain.states import Outcome, State
from fairturn.engine import backlog
from fairturn.engine.backlog import MemoryBacklog, WaitingJob
from fairturn.simulator.forecast import ARRIVALS_WINDOW, KnownJob, Outlook
from fairturn.simulator.runtimes import RunTimes, kinds_of

DEEPEST = 1000
"""In a queue, and in a sweep that has a cap."""
MOST_JOBS = 10_000
"""Of those that wait, of those that ended, and of those that were submitted lately."""
FEWEST_ARRIVALS = 20
"""In a day, for them to be expected again."""

_REQUEUED = (Outcome.PREEMPTED, Outcome.RECYCLED, Outcome.LOST)


def load_outlook(stored: StoredTree, loaded: Loaded | None = None) -> Outlook:
    snapshot, attempts = loaded or load_snapshot(stored, hopeful=True)
    reader, parents = _Reader(), dependencies.unmet_edges()
    jobs = reader.jobs(Job.objects.filter(pk__in=[*attempts, *(hold.job.id for hold in snapshot.holds)]))
    queued = Job.objects.filter(state=State.QUEUED).order_by(*QUEUE_ORDER)
    queues = list(Queue.objects.filter(Exists(queued.filter(queue=OuterRef("pk")))).values_list("pk", flat=True))
    # Other jobs pass a sweep that is at its cap, so it must not crowd them out of what is read.
    caps = dict(snapshot.backlog.caps)
    lines = [queued.filter(queue=queue).exclude(sweep__in=caps) for queue in queues]
    lines += [queued.filter(sweep=sweep) for sweep in caps]
    for line in lines:
        jobs |= reader.front(line, min(DEEPEST, max(10, MOST_JOBS // len(lines))))
    for job_id in jobs.keys() & parents.keys():
        jobs[job_id] = replace(jobs[job_id], after=parents[job_id])
    for job_id, attempt in attempts.items():
        returns = attempt.outcome in _REQUEUED and not attempt.job.cancel_requested
        jobs[job_id] = replace(jobs[job_id], returns=returns, is_stuck=is_stuck(attempt, stored.settings))
    since = timezone.now() - timedelta(seconds=ARRIVALS_WINDOW)
    # A sweep is no sign that as many jobs will come tomorrow.
    singles = Job.objects.filter(lane__sweep=None).exclude(state__in=(State.CANCELLED, State.HELD))
    latest = reader.jobs(singles.order_by("-id")[:MOST_JOBS]).values()
    arrivals = [job for job in reversed(latest) if job.waiting.submitted_at > since.timestamp()]
    arrivals = arrivals if len(arrivals) >= FEWEST_ARRIVALS else []
    return Outlook(replace(snapshot, backlog=MemoryBacklog()), jobs, reader.run_times(), arrivals, caps)


class _Reader:
    """Gives the jobs of one lane the same object, which the engine counts on to be quick."""

    def __init__(self) -> None:
        self._lanes: dict[int, backlog.Lane] = {}

    def jobs(self, jobs: QuerySet[Job]) -> dict[int, KnownJob]:
        rows = list(jobs.values_list("lane", "id", "name", "priority", "submitted_at", "not_before"))
        self._load_lanes({row[0] for row in rows})
        return {
            job_id: KnownJob(
                WaitingJob(job_id, self._lanes[lane], priority, submitted_at.timestamp()),
                kinds_of(self._lanes[lane], name),
                not_before.timestamp() if not_before else 0,
            )
            for lane, job_id, name, priority, submitted_at, not_before in rows
        }

    def front(self, line: QuerySet[Job], depth: int) -> dict[int, KnownJob]:
        jobs = self.jobs(line[: depth + 1])
        if len(jobs) > depth:
            jobs.popitem()
            last = next(reversed(jobs))
            jobs[last] = replace(jobs[last], hides_more=True)
        return jobs

    def run_times(self) -> RunTimes:
        """Of the attempts that succeeded, for as long as they held their room."""
        ended = Attempt.objects.filter(outcome=Outcome.SUCCEEDED)
        ended = ended.exclude(ended_at=None).order_by("-id")[:MOST_JOBS]
        rows = sorted(ended.values_list("ended_at", "started_at", "job__lane", "job__name"))
        self._load_lanes({row[2] for row in rows})
        run_times = RunTimes()
        for ended_at, started_at, lane, name in rows:
            run_times.learn(kinds_of(self._lanes[lane], name), ((ended_at or started_at) - started_at).total_seconds())
        return run_times

    def _load_lanes(self, ids: set[int]) -> None:
        if missing := ids - self._lanes.keys():
            for row in Lane.objects.filter(pk__in=missing).select_related("queue__quota", "user"):
                self._lanes[row.pk] = lanes.for_engine(row, row.queue.quota.name, row.user.username)
