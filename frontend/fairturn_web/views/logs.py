"""A job's log on its page: the end of it at first, then whatever is added."""

import codecs
import re
from dataclasses import dataclass

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from apps.jobs import logs, selectors
from apps.jobs.models import Attempt, Job
from fairturn.domain.fields import read_data
from fairturn.domain.states import FINISHED
from fairturn_web.views.base import SignedInRequest, page

TAIL_BYTES = 200_000

_TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|[\x00-\x08\x0b\x0c\x0e-\x1f]")


@dataclass(frozen=True, slots=True)
class LogPanel:
    job: Job
    attempt: Attempt | None
    text: str
    is_cut: bool
    next_offset: int
    pinned: bool
    """The reader chose this attempt, so the panel does not move on to a later one."""

    @property
    def may_grow(self) -> bool:
        return self.attempt.ended_at is None if self.pinned and self.attempt else self.job.state not in FINISHED


def panel(job: Job, number: int | None, offset: int = 0) -> LogPanel:
    attempt = selectors.get_attempt(job, number)
    if attempt is None:
        return LogPanel(job, None, "", is_cut=False, next_offset=0, pinned=False)
    start = max(offset, attempt.log_size - TAIL_BYTES)
    # A character that is cut in two is left for the next request.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(b"".join(logs.read(attempt, start)), final=attempt.ended_at is not None)
    next_offset = attempt.log_size - len(decoder.getstate()[0])
    return LogPanel(job, attempt, _TERMINAL_CODES.sub("", text), start > offset, next_offset, number is not None)


@page
@require_safe
def more(request: SignedInRequest, job_id: int) -> HttpResponse:
    job, query = selectors.get_job(request.user, job_id), read_data(request.GET.dict())
    shown = query["shown"].integer(least=0)
    number = shown if query["pinned"].flag() else None
    log = panel(job, number, query["offset"].integer(least=0, most=selectors.MAX_ID))
    if log.is_cut or (log.attempt and log.attempt.number != shown):
        response = render(request, "fairturn/log_panel.html", {"log": panel(job, number)})
        response["HX-Retarget"] = "#log"
        return response
    return render(request, "fairturn/log_text.html", {"log": log})


@page
@require_safe
def whole(request: SignedInRequest, job_id: int, number: int) -> StreamingHttpResponse:
    attempt = selectors.get_attempt(selectors.get_job(request.user, job_id), number)
    return StreamingHttpResponse(logs.read(attempt) if attempt else [], content_type="text/plain; charset=utf-8")


URLS = [
    path("jobs/<int:job_id>/log/", more, name="job-log"),
    path("jobs/<int:job_id>/log/<int:number>.txt", whole, name="job-log-whole"),
]
