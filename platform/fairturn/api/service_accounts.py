from http import HTTPStatus

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.selectors import managed_service_accounts
from apps.siteconfig import service_accounts
from fairturn.api import bodies, paging
from fairturn.api.access import caller
from fairturn.api.serializers import Serializer, page_of


class ServiceAccountSerializer(Serializer):
    user = serializers.CharField(source="user.username", help_text="Give it to `POST tokens/`.")
    department = serializers.CharField(source="department.name")
    role = serializers.CharField(source="role_name")
    active = serializers.BooleanField(source="user.is_active")


class ServiceAccountRoleSerializer(Serializer):
    role = serializers.CharField()


class ServiceAccountRequestSerializer(ServiceAccountRoleSerializer):
    name = serializers.RegexField(f"^{service_accounts.NAME.pattern}$")
    department = serializers.CharField(required=False, help_text="Needed if you manage several.")


_ONE = {200: ServiceAccountSerializer}


class ServiceAccounts(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("department"), *paging.PARAMETERS],
        responses={200: page_of(ServiceAccountSerializer)},
    )
    def get(self, request: Request) -> Response:
        """Those of the departments that the caller manages."""
        query, rows = bodies.query(request, "department", *paging.KEYS), managed_service_accounts(caller(request))
        rows = paging.equal(rows, department__name=query["department"])
        return paging.respond(request, ServiceAccountSerializer, *paging.by_id(query, rows))

    @extend_schema(request=ServiceAccountRequestSerializer, responses={201: ServiceAccountSerializer})
    def post(self, request: Request) -> Response:
        """For managers. It is ended by `POST users/{user}/deactivate/`."""
        bodies.query(request)
        wanted = bodies.arguments(request, "name", "role", "department")
        account = service_accounts.create(actor=caller(request), request=wanted)
        return Response(ServiceAccountSerializer(account).data, HTTPStatus.CREATED)


class ServiceAccountDetail(APIView):
    @extend_schema(responses=_ONE)
    def get(self, request: Request, user: str) -> Response:
        """For its department's managers."""
        bodies.query(request)
        return Response(ServiceAccountSerializer(service_accounts.get(caller(request), user)).data)

    @extend_schema(request=ServiceAccountRoleSerializer, responses=_ONE)
    def patch(self, request: Request, user: str) -> Response:
        """Give it another role."""
        bodies.query(request)
        role = bodies.arguments(request, "role")["role"]
        account = service_accounts.set_role(actor=caller(request), username=user, role=role)
        return Response(ServiceAccountSerializer(account).data)
