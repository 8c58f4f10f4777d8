"""Jobs that hold GPUs which do nothing. Only an unbroken run of fresh readings counts as idleness."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from apps.audit import services as audit
from apps.jobs import attempts, transitions
from apps.jobs.attempts import open_attempts
from apps.jobs.models import Adoption, Job
from apps.jobs.selectors import visible_jobs
from apps.quotas.models import SiteSettings
from apps.sizing.models import Sampling
from fairturn.domain.durations import format_duration
from fairturn.domain.states import Outcome
from fairturn.engine.lifecycle import Ending

QUIET_BELOW = 0.01
FLAG_AFTER = 600
LONGEST_GAP = timedelta(seconds=60)
"""A reading looks back this far. After a longer gap, nobody knows what the GPUs did in it."""


@dataclass(frozen=True, slots=True)
class IdleGpus:
    job: Job
    idle: int
    held: int
    since: datetime
    stops_at: datetime | None

    @property
    def summary(self) -> str:
        return _sentence(self.idle, self.held, self.since)


def track(row: Sampling, peaks: Mapping[str, float], held: int) -> None:
    """A device that is busy, or missing from the reading, starts again."""
    now = timezone.now()
    before = row.quiet_since if _is_fresh(row) else {}
    row.quiet_since = {name: before.get(name, now.timestamp()) for name in peaks if peaks[name] < QUIET_BELOW}
    row.gpus_read_at, row.gpus_held = now, held


def judge(row: Sampling, stop_after: float) -> None:
    """Flags, warns or stops, in the caller's transaction. The caller saves the row."""
    now, was_flagged = timezone.now(), row.idle_gpus > 0
    flagged_by = now.timestamp() - (min(FLAG_AFTER, stop_after / 2) if stop_after else FLAG_AFTER)
    idle = [since for since in row.quiet_since.values() if since <= flagged_by and _is_fresh(row)]
    row.idle_gpus, row.idle_since = len(idle), datetime.fromtimestamp(max(idle), UTC) if idle else None
    was_warned, warned_at, row.warned_at = row.warned_at is not None, row.warned_at, None
    if row.idle_since is None or not (stop_after and row.idle_gpus == row.gpus_held and _may_be_stopped(row)):
        if was_warned:
            _note(row, "It is no longer due to be stopped for idle GPUs")
        elif row.idle_since and not was_flagged:
            _note(row, _sentence(row.idle_gpus, row.gpus_held, row.idle_since))
        return
    sentence = _sentence(row.idle_gpus, row.gpus_held, row.idle_since)
    row.warned_at = warned_at or now
    due = _stops_at(row.idle_since, row.warned_at, stop_after)
    if not was_warned:
        _note(row, f"{sentence}. Unless it uses a GPU, it will be stopped in {_rounded(due - now)}")
    elif now >= due and not row.gpu_problem:
        cause = f"{sentence}, and this site stops such jobs after {format_duration(stop_after)}"
        attempts.stop(row.attempt, Ending(Outcome.FAILED, cause, final=True))
        audit.record(actor=None, action="job.stop-idle", subject=str(row.attempt.job), detail=cause)


def idle_jobs(user: User) -> list[IdleGpus]:
    """Among those that the user may see, most idle GPUs first."""
    # From the few open attempts, or SQLite may start from the jobs and read every one of them.
    visible = open_attempts().filter(Exists(visible_jobs(user).filter(pk=OuterRef("job"))))
    return _flags(Sampling.objects.filter(attempt__in=visible))


def flag_of(job: Job) -> IdleGpus | None:
    return next(iter(_flags(Sampling.objects.filter(attempt__job=job))), None)


def _flags(rows: QuerySet[Sampling]) -> list[IdleGpus]:
    rows = rows.filter(idle_gpus__gt=0, gpus_read_at__gte=timezone.now() - LONGEST_GAP, attempt__outcome="")
    rows = rows.select_related("attempt__job__user", "attempt__job__queue__quota").order_by("-idle_gpus", "idle_since")
    found = list(rows.defer("attempt__seen", "attempt__job__stored_spec", "attempt__job__source"))
    stop_after = SiteSettings.load().stop_idle_gpus_after if found else 0
    return [
        IdleGpus(
            row.attempt.job,
            row.idle_gpus,
            row.gpus_held,
            row.idle_since,
            _stops_at(row.idle_since, row.warned_at, stop_after) if row.warned_at and stop_after else None,
        )
        for row in found
        if row.idle_since
    ]


def _stops_at(since: datetime, warned_at: datetime, stop_after: float) -> datetime:
    """A job that was idle before the setting was made, or lowered, still gets its warning in good time."""
    return max(since + timedelta(seconds=stop_after), warned_at + timedelta(seconds=min(FLAG_AFTER, stop_after / 2)))


def _is_fresh(row: Sampling) -> bool:
    return row.gpus_read_at is not None and timezone.now() - row.gpus_read_at <= LONGEST_GAP


def _may_be_stopped(row: Sampling) -> bool:
    """A RayJob that was running before Fairturn came is only charged."""
    return not Adoption.objects.filter(job=row.attempt.job_id, was_running=True).exists()


def _note(row: Sampling, message: str) -> None:
    transitions.note(transitions.lock(row.attempt.job_id), message)


def _sentence(idle: int, held: int, since: datetime) -> str:
    which = "Its GPU" if held == 1 else f"All {held} of its GPUs" if idle == held else f"{idle} of its {held} GPUs"
    return f"{which} {'has' if idle == 1 else 'have'} been idle for {_rounded(timezone.now() - since)}"


def _rounded(length: timedelta) -> str:
    seconds = round(length.total_seconds())
    return format_duration(seconds if seconds < 60 else seconds // 60 * 60)
