from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_safe

from apps.billing import spreadsheets
from apps.billing.bills import Bill
from apps.billing.documents import bill_data
from apps.billing.scope import FILTERS
from apps.billing.series import Series
from fairturn.domain.bill_tables import GROUPINGS, tabulate
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import Field, read_data
from fairturn.domain.periods import Grain
from fairturn_web.usage_charts import Charts
from fairturn_web.views.base import SignedInRequest, page

_PAGE_SIZE = 100


@page
@require_safe
def usage(request: SignedInRequest) -> HttpResponse:
    context: dict[str, Any] = {
        "groupings": list(GROUPINGS),
        "by": request.GET.get("by") or "quota",
        "filters": {key: request.GET[key] for key in FILTERS if request.GET.get(key)},
        "periods": _usual_periods(request),
        "steps": list(reversed(Grain)),
    }
    try:
        query = _query(request)
        bill = Bill(request.user, query)
        series = None if query["cursor"] else Series(bill, query["step"])
        lines, cursor = bill.page(query["cursor"], _PAGE_SIZE)
    except InvalidInput as refusal:
        return render(request, "fairturn/usage.html", context | {"problem": refusal.problem}, status=400)
    data = bill_data(bill, lines, with_totals=not query["cursor"]) | {"next": cursor}
    context |= {
        "bill": bill,
        "charts": series and Charts(series, query["resource"].text()),
        "table": tabulate(data),
        "cursor": cursor,
        "is_empty": not (lines or data["unallocated"] or (series and series.courses)),
    }
    return render(request, "fairturn/usage.html", context)


@page
@require_safe
def usage_csv(request: SignedInRequest) -> HttpResponseBase:
    return spreadsheets.download(Bill(request.user, _query(request)))


def _usual_periods(request: SignedInRequest) -> list[tuple[str, str, bool]]:
    """The title and the address of each, and whether it is the one that is shown."""
    now, day = timezone.now(), timedelta(days=1)
    month = Grain.MONTH.start(now)
    periods = {
        "Today": {"from": f"{now:%F}"},
        "7 days": {"from": f"{now - 6 * day:%F}"},
        "30 days": {"from": f"{now - 29 * day:%F}"},
        "This month": {"month": f"{month:%Y-%m}"},
        "Last month": {"month": f"{month - day:%Y-%m}"},
        "12 months": {"from": f"{Grain.MONTH.end(month.replace(year=month.year - 1)):%F}"},
    }
    stated = {key: text for key, text in request.GET.dict().items() if text}
    kept = {key: stated[key] for key in ("by", "resource", *FILTERS) if key in stated}
    dates: dict[str, str] = {key: stated[key] for key in ("from", "to") if key in stated}
    shown = dates or {"month": stated.get("month", f"{month:%Y-%m}")}
    return [(title, f"?{urlencode(kept | period)}", period == shown) for title, period in periods.items()]


def _query(request: SignedInRequest) -> Field:
    """The form sends every field, so dates take the place of a month that was left filled in."""
    stated = request.GET.dict()
    return read_data(stated | {"month": ""} if stated.get("from") or stated.get("to") else stated)


URLS = [path("usage/", usage, name="usage"), path("usage.csv", usage_csv, name="usage-csv")]
