"""For a job's own code: hear that it is preempted, save, and resume.

    for step in range(load(preemption.checkpoint_folder()), STEPS):
        work(step)
        if notice := preemption.notice():
            save(preemption.checkpoint_folder(), step + 1)
            preemption.report_checkpoint()
            notice.leave()

This file needs only the standard library, so it can be copied beside a job's code. Outside Fairturn, or while the
server is away, there is never a notice and reports are dropped.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import sys
import tempfile
import time
import urllib.error
import urllib.request
from functools import cache
from pathlib import Path
from typing import NoReturn

ASK_EVERY = 2.0
TIMEOUT = 2.0
EXIT_CODE = 75
"""EX_TEMPFAIL: try again later."""

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_notice: Notice | None = None
_ask_at = float("-inf")


class Notice:
    """The job is preempted, and will be stopped in `seconds_left`."""

    def __init__(self, reason: str, seconds_left: float) -> None:
        self.reason = reason
        self._deadline = time.monotonic() + seconds_left

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def leave(self) -> NoReturn:
        """Give the room up now, and go back to the queue. Everything must be saved: the stop follows at once."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        _send("POST", "ready")
        sys.exit(EXIT_CODE)


def notice() -> Notice | None:
    """Cheap enough for every step. Call it early too: a job that has never asked gets no grace period."""
    global _notice, _ask_at
    began = time.monotonic()
    if _notice is None and began >= _ask_at:
        _notice = _read(_send("GET", "notice"))
        # A server that is slow, or away, gets at most a tenth of the job's time.
        _ask_at = began + max(ASK_EVERY, 10 * (time.monotonic() - began))
    return _notice


def grace_period() -> float:
    """Seconds from a notice to the stop, as the site had it when this attempt started."""
    return float(os.environ.get("FAIRTURN_GRACE_PERIOD") or 0)


@cache
def checkpoint_folder() -> Path:
    """The same for every attempt of the job. If it was given none, a temporary one, with a warning."""
    if folder := os.environ.get("FAIRTURN_CHECKPOINT_DIR"):
        return Path(folder)
    folder = tempfile.mkdtemp(prefix="checkpoints-")
    print(f"FAIRTURN_CHECKPOINT_DIR is not set, so no later run will find what is saved in {folder}", file=sys.stderr)
    return Path(folder)


def report_checkpoint() -> bool:
    """The work so far is saved, so preempting this job loses less. False if Fairturn did not hear it."""
    return _send("POST", "checkpoint") is not None


def report_finished() -> bool:
    """For a job that works on after a notice, and gets to its end. Without this it would be run again."""
    return _send("POST", "finished") is not None


def _read(answer: bytes | None) -> Notice | None:
    try:
        fields = json.loads(answer or b"")
        return Notice(fields["reason"], fields["seconds_left"]) if fields["preempted"] else None
    except (ValueError, KeyError, TypeError):
        return None


def _send(method: str, route: str) -> bytes | None:
    address = os.environ.get("FAIRTURN_ATTEMPT_URL")
    if not address:
        return None
    try:
        with _DIRECT.open(urllib.request.Request(f"{address}/{route}", method=method), timeout=TIMEOUT) as response:
            return bytes(response.read())
    except urllib.error.HTTPError as refusal:
        refusal.close()
    except (OSError, ValueError, http.client.HTTPException):
        pass
    return None
