from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

from apps.billing import spreadsheets
from apps.billing.bills import FILTERS, Bill
from apps.billing.documents import bill_data
from fairturn.domain.bill_tables import GROUPINGS, tabulate
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import Field, read_data
from fairturn_web.views.base import SignedInRequest, page

_PAGE_SIZE = 100


@page
@require_safe
def usage(request: SignedInRequest) -> HttpResponse:
    filters = {key: request.GET[key] for key in FILTERS if request.GET.get(key)}
    context: dict[str, Any] = {"groupings": list(GROUPINGS), "by": request.GET.get("by") or "quota", "filters": filters}
    try:
        query = _query(request)
        bill = Bill(request.user, query)
        lines, cursor = bill.page(query["cursor"], _PAGE_SIZE)
    except InvalidInput as refusal:
        return render(request, "fairturn/usage.html", context | {"problem": refusal.problem}, status=400)
    data = bill_data(bill, lines, with_totals=not query["cursor"]) | {"next": cursor}
    context |= {
        "bill": bill,
        "table": tabulate(data),
        "cursor": cursor,
        "is_empty": not lines and not data["unallocated"],
    }
    return render(request, "fairturn/usage.html", context)


@page
@require_safe
def usage_csv(request: SignedInRequest) -> HttpResponseBase:
    return spreadsheets.download(Bill(request.user, _query(request)))


def _query(request: SignedInRequest) -> Field:
    """The form sends every field, so dates take the place of a month that was left filled in."""
    stated = request.GET.dict()
    return read_data(stated | {"month": ""} if stated.get("from") or stated.get("to") else stated)


URLS = [path("usage/", usage, name="usage"), path("usage.csv", usage_csv, name="usage-csv")]
