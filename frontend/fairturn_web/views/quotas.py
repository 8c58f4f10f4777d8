from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from apps.scheduler.quota_status import QuotaStatus, quota_statuses
from fairturn.domain.errors import NotFound, quoted
from fairturn_web.views.base import SignedInRequest, page

_PAGE_SIZE = 60


@page
@require_safe
def quotas(request: SignedInRequest) -> HttpResponse:
    """The whole tree, or the part `under` one quota."""
    statuses, under = quota_statuses(request.user), request.GET.get("under")
    if under and not (statuses := [quota for quota in statuses if under in quota.path.split("/")]):
        raise NotFound(f"there is no quota {quoted(under)}")
    rows = Paginator(_as_a_tree(statuses), _PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "fairturn/quotas.html", {"rows": rows, "under": under})


def _as_a_tree(statuses: list[QuotaStatus]) -> list[dict[str, Any]]:
    """Each with the lines to draw before it, one for each level below the top, as `tree` does."""
    youngest = {quota.path.rpartition("/")[0]: quota.path for quota in statuses}
    top, rows = statuses[0].path.count("/") if statuses else 0, []
    for quota in statuses:
        names = quota.path.split("/")
        paths = ("/".join(names[: depth + 1]) for depth in range(top + 1, len(names)))
        goes_on = [youngest.get(each.rpartition("/")[0]) != each for each in paths]
        lines = ["past" if each else "blank" for each in goes_on[:-1]]
        lines += ["fork" if each else "last" for each in goes_on[-1:]]
        rows.append({"quota": quota, "lines": lines, "has_children": quota.path in youngest})
    return rows


URLS = [path("quotas/", quotas, name="quotas")]
