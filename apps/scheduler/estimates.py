"""Start estimates: made in the background and stored, or made at once for a job that is not submitted."""

import logging
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import astuple, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

from django.db import close_old_connections
from django.db.models import Max
from django.utils import timezone

from apps.jobs.models import Event, Job
from apps.quotas.models import SiteSettings
from apps.quotas.selectors import StoredTree
from apps.scheduler.backlog import waiting_job
from apps.scheduler.models import Forecast
from apps.scheduler.outlook import load_outlook
from apps.scheduler.snapshots import Loaded
from fairturn.domain.states import State
from fairturn.simulator.apart import Forecaster
from fairturn.simulator.forecast import SECONDS, Doubt, KnownJob, Outlook, Start, forecast
from fairturn.simulator.runtimes import kinds_of

logger = logging.getLogger(__name__)

DRAFT_SECONDS = 1.5
SHORTEST_PAUSE = 3
UNCHANGED_PAUSE = 60
STALE_AFTER = timedelta(minutes=15)

NOT_YET = "No estimate has been made for it yet"
_DOUBTS = {
    Doubt.UNKNOWN_RUN_TIMES: "Jobs in its way have no time limit, and none like them has finished yet",
    Doubt.TOO_FAR: "It is further off than can be foreseen",
    Doubt.HELD: "It waits for a job that is held, or that cannot start",
}


@dataclass(frozen=True, slots=True)
class Estimate:
    """When a waiting job will start."""

    likely: datetime | None = None
    """None if it is unknown."""
    earliest: datetime | None = None
    latest: datetime | None = None
    note: str = ""
    made_at: datetime | None = None

    @classmethod
    def of(cls, start: Start, made_at: datetime) -> "Estimate":
        moments = (start.likely, start.earliest, start.latest)
        likely, earliest, latest = (None if each is None else datetime.fromtimestamp(each, UTC) for each in moments)
        return cls(likely, earliest, latest, _DOUBTS.get(start.doubt, ""), made_at)


class StoredEstimates:
    def of(self, job: Job) -> Estimate:
        latest = self._latest
        if latest is None or (start := latest.starts.get(str(job.pk))) is None:
            return Estimate(note=NOT_YET)
        return Estimate.of(Start(*start), latest.made_at)

    @cached_property
    def _latest(self) -> Forecast | None:
        return Forecast.objects.filter(made_at__gt=timezone.now() - STALE_AFTER).first()


def for_draft(job: Job, stored: StoredTree, loaded: Loaded | None = None) -> Estimate:
    made_at, outlook = timezone.now(), load_outlook(stored, loaded)
    waiting = replace(waiting_job(job), id=max(outlook.jobs, default=0) + 1)
    after = [parent.pk for parent in job.parents if parent.state != State.SUCCEEDED]
    jobs = {**outlook.jobs, waiting.id: KnownJob(waiting, kinds_of(waiting.lane, job.name), after=after)}
    return Estimate.of(forecast(replace(outlook, jobs=jobs), [waiting.id], DRAFT_SECONDS)[waiting.id], made_at)


def refresh(play: Callable[[Outlook, Collection[int], float], dict[int, Start]]) -> None:
    made_at, outlook = timezone.now(), load_outlook(StoredTree())
    wanted = outlook.jobs.keys() - {job.id for job in outlook.snapshot.active}
    starts = {job_id: astuple(start) for job_id, start in play(outlook, wanted, SECONDS).items()} if wanted else {}
    if not Forecast.objects.filter(made_at__lt=made_at).update(made_at=made_at, starts=starts):
        Forecast.objects.get_or_create(pk=1, defaults={"made_at": made_at, "starts": starts})


def keep_fresh(stopping: threading.Event) -> None:
    """After each change, but resting between forecasts for twice as long as the last one took."""
    seen, seen_at, pause = None, 0.0, float(SHORTEST_PAUSE)
    forecaster = Forecaster()
    while not stopping.wait(pause):
        began = time.monotonic()
        try:
            close_old_connections()
            state = (Event.objects.aggregate(Max("id")), SiteSettings.load().version)
            is_due = state != seen or began - seen_at >= UNCHANGED_PAUSE
            if is_due and Job.objects.filter(state=State.QUEUED).exists():
                refresh(forecaster)
                seen, seen_at = state, began
        except Exception:  # Estimates are a convenience, so nothing that goes wrong with them stops the process.
            logger.exception("Could not estimate start times")
        pause = max(SHORTEST_PAUSE, min(2 * (time.monotonic() - began), UNCHANGED_PAUSE))
    forecaster.close()
