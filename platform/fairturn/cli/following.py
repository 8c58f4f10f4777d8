"""Waiting for a job's end, and showing what happens on the way."""

import re
import sys
import time
from collections import defaultdict
from typing import BinaryIO

from fairturn.cli.output import Exit, say
from fairturn.client import Client, Json, Unreachable
from fairturn.domain.states import FINISHED, State

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 60
"""How long the server may be away, as in a restart."""
_COUNTDOWN = re.compile(r"\b(in|within|under) (\d+[dhms])+")


def follow(client: Client, job_id: str, log_to: BinaryIO | None = None) -> Json:
    """The job once it has finished."""
    offsets: dict[int, int] = defaultdict(int)
    told = ""
    last_answer = None
    while True:
        try:
            job = client.job(job_id)
            last_answer = time.monotonic()
            if log_to:
                _copy_logs(client, job, offsets, log_to)
        except Unreachable:
            if last_answer is None or time.monotonic() - last_answer > PATIENCE_SECONDS:
                raise
        else:
            if (gist := _COUNTDOWN.sub("", status := describe_state(job))) != told:
                say(status)
                told = gist
            if job["state"] in FINISHED:
                return job
        time.sleep(POLL_SECONDS)


def exit_with_result(job: Json) -> None:
    if job["state"] != State.SUCCEEDED:
        sys.exit(Exit.JOB_FAILED)


def describe_state(job: Json) -> str:
    return f"Job {job['id']} is {job['state']}{describe_standing(job)}"


def describe_standing(job: Json) -> str:
    position = f" at position {job['position']}" if job["position"] else ""
    return position + (f": {job['reason']}" if job["reason"] else "")


def _copy_logs(client: Client, job: Json, offsets: dict[int, int], stream: BinaryIO) -> None:
    for attempt in job["attempts"]:
        number = attempt["number"]
        if attempt["log_size"] > offsets[number]:
            for chunk in client.log(job["id"], attempt=number, offset=offsets[number]):
                stream.write(chunk)
                stream.flush()
                offsets[number] += len(chunk)
