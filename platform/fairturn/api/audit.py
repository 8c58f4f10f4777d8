from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.audit.models import AuditRecord
from fairturn.api import bodies, paging
from fairturn.api.access import caller
from fairturn.api.serializers import Serializer, page_of
from fairturn.domain.errors import Forbidden


class AuditRecordSerializer(Serializer):
    id = serializers.CharField()
    at = serializers.DateTimeField()
    actor = serializers.CharField()
    action = serializers.CharField()
    subject = serializers.CharField()
    detail = serializers.CharField(allow_blank=True)


class Records(APIView):
    @extend_schema(
        parameters=[
            OpenApiParameter("q", description="Part of a subject."),
            OpenApiParameter("actor"),
            OpenApiParameter("action", description="Such as `token.revoke`."),
            *paging.PARAMETERS,
        ],
        responses={200: page_of(AuditRecordSerializer)},
    )
    def get(self, request: Request) -> Response:
        """For site admins: who did what, newest first."""
        query = bodies.query(request, "q", "actor", "action", *paging.KEYS)
        if not caller(request).is_superuser:
            raise Forbidden("only site admins may read the audit trail")
        rows = paging.equal(AuditRecord.objects.all(), actor=query["actor"], action=query["action"])
        rows = paging.containing(rows, query["q"], "subject")
        return paging.respond(request, AuditRecordSerializer, *paging.by_id(query, rows, newest_first=True))
