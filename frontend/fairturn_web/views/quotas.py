from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from apps.scheduler.quota_status import QuotaStatus, quota_statuses
from fairturn.domain.resources import COUNTS, format_amount, in_order
from fairturn_web.views.base import SignedInRequest, page


@dataclass(frozen=True, slots=True)
class Gauge:
    """One resource of one quota. The widths are percentages of its bar."""

    resource: str
    used: str
    borrowed: str
    guarantee: str
    max: str
    own_width: float
    borrowed_width: float
    guarantee_width: float


@page
@require_safe
def quotas(request: SignedInRequest) -> HttpResponse:
    rows = [(quota, quota.path.count("/"), _gauges(quota)) for quota in quota_statuses(request.user)]
    return render(request, "fairturn/quotas.html", {"rows": rows})


def _gauges(quota: QuotaStatus) -> list[Gauge]:
    names = {*quota.guarantee, *quota.node.max, *(quota.used.keys() - COUNTS)}
    return [_gauge(quota, name) for name in in_order(names)]


def _gauge(quota: QuotaStatus, name: str) -> Gauge:
    used, guarantee = quota.used.get(name, 0), quota.guarantee.get(name, 0)
    borrowed = quota.borrowed.get(name, 0)
    scale = max(quota.node.max.get(name, 0), used, guarantee, 1) / 100
    return Gauge(
        resource=name,
        used=format_amount(name, used),
        borrowed=format_amount(name, borrowed) if borrowed else "",
        guarantee=format_amount(name, guarantee),
        max=format_amount(name, quota.node.max[name]) if name in quota.node.max else "none",
        own_width=(used - borrowed) / scale,
        borrowed_width=borrowed / scale,
        guarantee_width=guarantee / scale,
    )


URLS = [path("quotas/", quotas, name="quotas")]
