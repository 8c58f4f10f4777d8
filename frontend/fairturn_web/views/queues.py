from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from apps.accounts.selectors import roles_of
from apps.quotas.selectors import StoredTree
from apps.scheduler.status import queue_statuses
from apps.siteconfig import queue_control
from fairturn.domain.errors import Forbidden, InvalidInput
from fairturn.domain.fields import read_data
from fairturn_web.views.base import SignedInRequest, page

_MOST_JOBS = 20


@page
@require_safe
def queues(request: SignedInRequest) -> HttpResponse:
    user, stored = request.user, StoredTree()
    managed = {department for department, role in roles_of(user).items() if role.manager}
    rows = [
        {
            "queue": status.queue,
            "may_control": user.is_superuser or stored.department_id(status.queue.quota.name) in managed,
            "lists": [
                (title, jobs[:_MOST_JOBS], len(jobs) > _MOST_JOBS)
                for title, jobs in (("Active", status.active), ("Backoff: passed over for now", status.backoff))
                if jobs
            ],
        }
        for status in queue_statuses(user)
    ]
    return render(request, "fairturn/queues.html", {"rows": rows})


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
    return redirect("queues")


URLS = [path("queues/", queues, name="queues"), path("queues/act/", act, name="queue-act")]
