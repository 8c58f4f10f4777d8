from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.siteconfig import services as siteconfig
from fairturn.api import bodies
from fairturn.api.access import caller
from fairturn.api.serializers import (
    PROBLEMS,
    ProblemItemSerializer,
    Serializer,
)
from fairturn.domain.errors import Problem


class ChangeSerializer(Serializer):
    changed = serializers.BooleanField()
    diff = serializers.CharField()
    warnings = ProblemItemSerializer(many=True)


class Config(APIView):
    @extend_schema(responses={(200, "application/yaml"): OpenApiTypes.STR, **PROBLEMS})
    def get(self, request: Request) -> HttpResponse:
        return HttpResponse(siteconfig.export(actor=caller(request)), content_type="application/yaml; charset=utf-8")

    @extend_schema(
        parameters=[OpenApiParameter("dry_run", bool)],
        request={"application/yaml": OpenApiTypes.STR},
        responses={200: ChangeSerializer, **PROBLEMS},
    )
    def put(self, request: Request) -> Response:
        """Apply site files, ElasticQuotaTree, Queue and ResourcePolicy documents. A key left out stays as it is."""
        dry_run = bodies.query(request, "dry_run")["dry_run"].flag()
        warnings: list[Problem] = []
        change = siteconfig.apply(actor=caller(request), documents=bodies.documents(request, warnings), dry_run=dry_run)
        return Response(
            ChangeSerializer({"changed": bool(change.diff), "diff": change.diff, "warnings": warnings}).data
        )
