"""Cursor paging for lists that go by rising id."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from apps.jobs.selectors import MAX_ID
from fairturn.api.serializers import Serializer, page
from fairturn.domain.fields import Field

KEYS = ("limit", "cursor")
PARAMETERS = [
    OpenApiParameter("limit", {"type": "integer", "minimum": 1, "maximum": 1000}, description="By default 100."),
    OpenApiParameter("cursor", description="From `next`."),
]


def respond(request: Request, query: Field, item: type[Serializer], rows: QuerySet[Any]) -> Response:
    size, after = query["limit"].integer(100, least=1, most=1000), query["cursor"].integer(least=0, most=MAX_ID)
    found = list(rows.filter(pk__gt=after).order_by("pk")[: size + 1])
    more = len(found) > size
    next_url = replace_query_param(request.build_absolute_uri(), "cursor", found[size - 1].pk) if more else None
    return Response(page(item, found[:size], next_url))
