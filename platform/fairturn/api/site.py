from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.scheduler.pool_status import pool_statuses
from apps.scheduler.quota_status import quota_statuses
from fairturn.api.access import caller
from fairturn.api.serializers import (
    PROBLEMS,
    PoolSerializer,
    QuotaSerializer,
    page,
    page_of,
)


class Quotas(APIView):
    @extend_schema(responses={200: page_of(QuotaSerializer), **PROBLEMS})
    def get(self, request: Request) -> Response:
        """The tree, parents first. Another department appears only as its total."""
        return Response(page(QuotaSerializer, quota_statuses(caller(request))))


class Pools(APIView):
    @extend_schema(responses={200: page_of(PoolSerializer), **PROBLEMS})
    def get(self, request: Request) -> Response:
        """The node pools that are open to the caller's departments."""
        return Response(page(PoolSerializer, pool_statuses(caller(request))))
