from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.selectors import visible_members
from apps.siteconfig import member_limits
from fairturn.api import bodies
from fairturn.api.access import caller
from fairturn.api.serializers import PROBLEMS, AmountsField, Serializer, page, page_of


class MemberSerializer(Serializer):
    user = serializers.CharField(source="user.username")
    department = serializers.CharField(source="department.name")
    role = serializers.CharField(source="role.name")
    manager = serializers.BooleanField(source="role.manager")
    max = AmountsField(help_text="Their own limit across the department; empty if they have none.")


class LimitSerializer(Serializer):
    max = serializers.DictField(allow_null=True, help_text="Quantities by resource. It is replaced whole; null clears.")


class Members(APIView):
    @extend_schema(responses={200: page_of(MemberSerializer), **PROBLEMS})
    def get(self, request: Request) -> Response:
        """The caller's own memberships, and all members of the departments that they manage."""
        bodies.query(request)
        return Response(page(MemberSerializer, visible_members(caller(request))))


class MemberDetail(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("department", description="Needed if you manage the user in several.")],
        request=LimitSerializer,
        responses={200: MemberSerializer, **PROBLEMS},
    )
    def patch(self, request: Request, user: str) -> Response:
        """For managers: set or clear a member's own limit."""
        department = bodies.query(request, "department")["department"].text()
        change = bodies.arguments(request, "max")
        if not change.keys():
            change["max"].fail("is required; null clears the limit")
        limit = change["max"].resources()
        member = member_limits.set_limit(actor=caller(request), username=user, department=department, limit=limit)
        return Response(MemberSerializer(member).data)
