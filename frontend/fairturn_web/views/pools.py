from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from apps.scheduler.pool_status import Fullness, node_page, pool_statuses
from fairturn.domain.fields import read_data
from fairturn_web.views.base import SignedInRequest, page

_PAGE_SIZE = 30


@page
@require_safe
def pools(request: SignedInRequest) -> HttpResponse:
    return render(request, "fairturn/pools.html", {"pools": pool_statuses(request.user)})


@page
@require_safe
def pool(request: SignedInRequest, name: str) -> HttpResponse:
    found = node_page(request.user, name, read_data(request.GET.dict()), _PAGE_SIZE)
    context = {"pool": found.pool, "nodes": found.nodes, "cursor": found.cursor, "states": list(Fullness)}
    return render(request, "fairturn/pool.html", context)


URLS = [path("pools/", pools, name="pools"), path("pools/<str:name>/", pool, name="pool")]
