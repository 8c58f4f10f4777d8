"""A job in the form of Ray's `JobDetails`."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.contrib.auth.models import User

from apps.jobs.models import Job
from apps.jobs.ray_submissions import JOB_ID_PREFIX
from apps.scheduler.status import JobStatus, job_statuses
from fairturn.domain.redaction import redacted
from fairturn.domain.states import State

_STATUSES: dict[str, str] = {
    State.RUNNING: "RUNNING",
    State.SUCCEEDED: "SUCCEEDED",
    State.FAILED: "FAILED",
    State.CANCELLED: "STOPPED",
}
_MESSAGES = {
    "PENDING": "Job has not started yet.",
    "RUNNING": "Job is currently running.",
    "SUCCEEDED": "Job finished successfully.",
}


def details(user: User, jobs: Sequence[Job]) -> list[dict[str, Any]]:
    return [_details(user, standing) for standing in job_statuses(jobs)]


def _details(user: User, standing: JobStatus) -> dict[str, Any]:
    job, row = standing.job, standing.job.ray_submission
    last = standing.attempts[-1] if standing.attempts else None
    # It has ended for Ray's client only once its log is whole, and it is known not to run again.
    is_winding_down = job.state == State.STOPPING and last and last.running_at
    status = "RUNNING" if is_winding_down else _STATUSES.get(job.state, "PENDING")
    exit_code = last.exit_code if last and job.state == State.FAILED else None
    sent = {"entrypoint": row.entrypoint, "metadata": row.metadata, "runtime_env": row.runtime_env}
    return {
        "type": "SUBMISSION",
        "job_id": f"{JOB_ID_PREFIX}{job.pk}",
        "submission_id": row.submission_id,
        "status": status,
        "message": standing.reason or _MESSAGES.get(status),
        "error_type": "JOB_ENTRYPOINT_COMMAND_ERROR" if exit_code else None,
        "driver_exit_code": 0 if job.state == State.SUCCEEDED else exit_code,
        **(sent if job.user_id == user.pk else redacted(sent)),
        "start_time": _milliseconds(job.submitted_at),  # as on Ray
        "end_time": job.ended_at and _milliseconds(job.ended_at),
    }


def _milliseconds(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)
