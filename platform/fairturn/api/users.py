import re
from http import HTTPStatus

from django.contrib.auth.models import User
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.selectors import Kind, kind_of
from apps.siteconfig import deactivation, sign_on, users
from apps.siteconfig.deactivation import Fate
from fairturn.api import bodies, id_pages
from fairturn.api.access import caller
from fairturn.api.serializers import PROBLEMS, Serializer, page_of

KINDS = [kind.value for kind in Kind]

_FATE = re.compile("|".join(Fate.values))


class UserSerializer(Serializer):
    user = serializers.CharField(source="username")
    email = serializers.CharField(allow_blank=True)
    account = serializers.SerializerMethodField()
    active = serializers.BooleanField(source="is_active")
    site_admin = serializers.BooleanField(source="is_superuser")
    last_login = serializers.DateTimeField(allow_null=True)

    @extend_schema_field(serializers.ChoiceField(KINDS))
    def get_account(self, user: User) -> str:
        return kind_of(user)


class DeactivationRequestSerializer(Serializer):
    jobs = serializers.ChoiceField(Fate.values, help_text="What becomes of their unfinished jobs.")


class DeactivationSerializer(Serializer):
    user = serializers.CharField(source="user.username")
    logins_ended = serializers.IntegerField(source="logins")
    tokens_revoked = serializers.IntegerField(source="tokens")
    schedules_ended = serializers.IntegerField(source="schedules")
    jobs_cancelled = serializers.IntegerField()
    jobs_left = serializers.IntegerField()
    summary = serializers.CharField()


class Users(APIView):
    @extend_schema(
        operation_id="users_list",
        parameters=[
            OpenApiParameter("search", description="Part of a name."),
            OpenApiParameter("active", bool),
            *id_pages.PARAMETERS,
        ],
        responses={200: page_of(UserSerializer), **PROBLEMS},
    )
    def get(self, request: Request) -> Response:
        """For site admins."""
        query = bodies.query(request, "search", "active", *id_pages.KEYS)
        rows = users.all_users(caller(request)).filter(username__icontains=query["search"].text()[:151])
        if query["active"]:
            rows = rows.filter(is_active=query["active"].flag())
        return id_pages.respond(request, query, UserSerializer, rows)


class UserDetail(APIView):
    @extend_schema(responses={200: UserSerializer, **PROBLEMS})
    def get(self, request: Request, user: str) -> Response:
        bodies.query(request)
        return Response(UserSerializer(users.get_user(caller(request), user)).data)


class Deactivate(APIView):
    @extend_schema(request=DeactivationRequestSerializer, responses={200: DeactivationSerializer, **PROBLEMS})
    def post(self, request: Request, user: str) -> Response:
        """For site admins, and a service account's managers. Ends logins, tokens and schedules; bills are kept."""
        bodies.query(request)
        fate = Fate(bodies.arguments(request, "jobs")["jobs"].matching(_FATE, ", ".join(Fate.values)))
        ended = deactivation.deactivate(actor=caller(request), username=user, jobs=fate)
        return Response(DeactivationSerializer(ended).data)


class Reactivate(APIView):
    @extend_schema(request=None, responses={200: UserSerializer, **PROBLEMS})
    def post(self, request: Request, user: str) -> Response:
        """For site admins. Nothing that was ended comes back."""
        bodies.query(request)
        return Response(UserSerializer(deactivation.reactivate(actor=caller(request), username=user)).data)


class UserSignOn(APIView):
    @extend_schema(responses={204: None, **PROBLEMS})
    def delete(self, request: Request, user: str) -> Response:
        """For site admins: untie the account from the identity provider, and end its logins and tokens."""
        bodies.query(request)
        sign_on.forget(actor=caller(request), username=user)
        return Response(status=HTTPStatus.NO_CONTENT)
