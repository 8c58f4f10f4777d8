from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST, require_safe

from apps.jobs import control, selectors
from apps.scheduler.positions import DEEPEST_POSITION
from apps.scheduler.status import StatusReader
from apps.siteconfig import queue_control
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput, NotFound, did_you_mean, quoted
from fairturn.domain.fields import read_data
from fairturn.domain.states import State
from fairturn_web.views.base import SignedInRequest, page

_MOST_QUEUES = 10
_MOST_JOBS = 30
"""On a page, shared among its queues."""
_MOST_OF_SEVERAL = 10


@page
@require_safe
def queues(request: SignedInRequest) -> HttpResponse:
    """The front of each of the user's queues, or one `queue` in pages."""
    user, reader, query = request.user, StatusReader(), read_data(request.GET.dict())
    leaves, chosen = reader.stored.own_leaves(user), query["queue"].text()
    if chosen and chosen not in leaves:
        raise NotFound(f"there is no queue {quoted(chosen)}{did_you_mean(chosen, leaves)}")
    shown = Paginator([chosen] if chosen else leaves, _MOST_QUEUES).get_page(query["page"].text())
    start = query["after"].integer(least=0, most=DEEPEST_POSITION - 1) if chosen else 0
    depth = _MOST_JOBS if chosen else min(_MOST_OF_SEVERAL, _MOST_JOBS // max(1, len(shown)))
    places, managed = range(start, min(start + depth, DEEPEST_POSITION)), selectors.managed_department_ids(user)
    rows = [
        {
            "status": status,
            "may_control": user.is_superuser or reader.stored.department_id(status.queue.quota.name) in managed,
            "lists": [each for each in (("Active", status.active), ("Backoff", status.backoff)) if each[1]],
            "more": max(0, status.counts[State.QUEUED] - places.stop),
        }
        for status in reader.of_queues(user, list(shown), places)
    ]
    context = {"rows": rows, "shown": shown, "chosen": chosen, "places": places, "deepest": DEEPEST_POSITION}
    return render(request, "fairturn/queues.html", context)


@page
@require_POST
def act(request: SignedInRequest) -> HttpResponse:
    form = read_data(request.POST.dict())
    verb = "pause" if form["requeue"].flag() else form["verb"].text()
    if verb not in queue_control.VERBS:
        form["verb"].fail(f"must be one of {', '.join(queue_control.VERBS)}")
    try:
        change = queue_control.act(
            actor=request.user, name=form["queue"].text(), verb=verb, requeue=form["requeue"].flag()
        )
        messages.success(request, change.summary)
    except (Forbidden, InvalidInput) as refusal:
        messages.error(request, str(refusal))
    return redirect(_back(request))


@page
@require_POST
def move_to_front(request: SignedInRequest) -> HttpResponse:
    form = read_data(request.POST.dict())
    job = selectors.get_job(request.user, form["job"].required().text())
    try:
        control.move_to_front(actor=request.user, job_id=job.pk, may_preempt=form["preempt"].flag())
        job.refresh_from_db(fields=["priority"])
        messages.success(
            request, f"Job {job.pk} ({job.name}) is first in {job.queue.quota}, with priority {job.priority}."
        )
    except (Conflict, Forbidden) as refusal:
        if refusal.problem.field == "preempt":
            context = {"job": job, "warning": refusal.problem.message, "back": _back(request)}
            return render(request, "fairturn/queue_front.html", context)
        messages.error(request, str(refusal))
    return redirect(_back(request))


def _back(request: SignedInRequest) -> str:
    """A form's address carries the query of the page that it was on."""
    return f"{reverse('queues')}?{request.GET.urlencode()}".removesuffix("?")


URLS = [
    path("queues/", queues, name="queues"),
    path("queues/act/", act, name="queue-act"),
    path("queues/front/", move_to_front, name="queue-front"),
]
