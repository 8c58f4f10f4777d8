"""The folder that all the attempts of a job share."""

import contextlib
from datetime import UTC
from pathlib import Path

from django.conf import settings

from apps.accounts.models import Department
from apps.jobs.models import Job
from fairturn.backends.base import Checkpoints
from fairturn.domain.states import FINISHED
from fairturn.home import Home


def checkpoints_for(job: Job, owner: Department | None) -> Checkpoints:
    return Checkpoints(_folder_name(job), owner.checkpoints if owner else "")


def remove_if_unused(job_id: int) -> None:
    """Of a finished job on local Ray. A folder with anything in it is its user's to remove."""
    if job := Job.objects.filter(pk=job_id, state__in=FINISHED).only("submitted_at").first():
        with contextlib.suppress(OSError):
            Path(Home(settings.FAIRTURN_HOME).checkpoints, _folder_name(job)).rmdir()


def _folder_name(job: Job) -> str:
    """A new database uses the same ids again, and its jobs must not resume from those of the old one."""
    return f"job-{job.pk}-{job.submitted_at.astimezone(UTC):%Y%m%d-%H%M%S}"
