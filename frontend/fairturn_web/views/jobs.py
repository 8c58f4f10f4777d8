from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from apps.jobs import dependencies, selectors
from apps.scheduler.status import job_statuses
from fairturn.domain.fields import read_data
from fairturn.domain.states import ADMITTED, FINISHED, WAITING
from fairturn_web.views.base import SignedInRequest, page

_PAGE_SIZE = 50
_GROUPS = {"All": frozenset[str](), "Waiting": WAITING, "Running": ADMITTED, "Finished": FINISHED}
_TABS = {title: ",".join(sorted(states)) for title, states in _GROUPS.items()}


@page
@require_safe
def job_list(request: SignedInRequest) -> HttpResponse:
    query = read_data(request.GET.dict())
    jobs, cursor = selectors.job_page(request.user, query, _PAGE_SIZE)
    dependencies.prefetch_parents(jobs)
    context = {"statuses": job_statuses(jobs), "cursor": cursor, "tabs": _TABS, "state": query["state"].text()}
    return render(request, "fairturn/job_list.html", context)


URLS = [path("jobs/", job_list, name="jobs")]
