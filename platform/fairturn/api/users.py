import re
from http import HTTPStatus
from urllib.parse import quote

from django.contrib.auth.models import User
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.selectors import Kind, kind_of
from apps.siteconfig import deactivation, sign_on, user_changes, users
from apps.siteconfig.deactivation import Fate
from fairturn.api import bodies, paging
from fairturn.api.access import caller
from fairturn.api.serializers import LOCATION, Serializer, page_of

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


class UserChangeSerializer(Serializer):
    user = serializers.CharField(required=False, max_length=150, help_text="A new name.")
    email = serializers.CharField(required=False, allow_blank=True, max_length=254, help_text="Empty clears it.")
    site_admin = serializers.BooleanField(required=False)
    password = serializers.CharField(required=False, help_text="For a local account. It ends their logins.")


class NewUserSerializer(UserChangeSerializer):
    user = serializers.CharField(max_length=150)
    password = serializers.CharField(required=False, help_text="Without one, they can use only tokens and sign-on.")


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
        parameters=[
            OpenApiParameter("q", description="Part of a name or an e-mail address."),
            OpenApiParameter("active", bool),
            *paging.PARAMETERS,
        ],
        responses={200: page_of(UserSerializer)},
    )
    def get(self, request: Request) -> Response:
        """For site admins."""
        query = bodies.query(request, "q", "active", *paging.KEYS)
        rows = paging.containing(users.all_users(caller(request)), query["q"], "username", "email")
        if query["active"]:
            rows = rows.filter(is_active=query["active"].flag())
        return paging.respond(request, UserSerializer, *paging.by_id(query, rows))

    @extend_schema(parameters=[LOCATION], request=NewUserSerializer, responses={201: UserSerializer})
    def post(self, request: Request) -> Response:
        """For site admins: make a local account. `POST members/` gives it a role."""
        bodies.query(request)
        user = user_changes.create(actor=caller(request), wanted=bodies.arguments(request, *user_changes.KEYS))
        location = f"{request.path}{quote(user.username)}/"
        return Response(UserSerializer(user).data, HTTPStatus.CREATED, headers={"Location": location})


class UserDetail(APIView):
    @extend_schema(responses={200: UserSerializer})
    def get(self, request: Request, user: str) -> Response:
        """For site admins."""
        bodies.query(request)
        return Response(UserSerializer(users.get_user(caller(request), user)).data)

    @extend_schema(request=UserChangeSerializer, responses={200: UserSerializer})
    def patch(self, request: Request, user: str) -> Response:
        """For site admins. What is left out stays as it is."""
        bodies.query(request)
        wanted = bodies.arguments(request, *user_changes.KEYS)
        return Response(UserSerializer(user_changes.change(actor=caller(request), username=user, wanted=wanted)).data)


class Deactivate(APIView):
    commits_in_steps = True

    @extend_schema(request=DeactivationRequestSerializer, responses={200: DeactivationSerializer})
    def post(self, request: Request, user: str) -> Response:
        """For site admins, and a service account's managers. Ends logins, tokens and schedules; bills are kept."""
        bodies.query(request)
        fate = Fate(bodies.arguments(request, "jobs")["jobs"].matching(_FATE, ", ".join(Fate.values)))
        ended = deactivation.deactivate(actor=caller(request), username=user, jobs=fate)
        return Response(DeactivationSerializer(ended).data)


class Reactivate(APIView):
    @extend_schema(request=None, responses={200: UserSerializer})
    def post(self, request: Request, user: str) -> Response:
        """For site admins. Nothing that was ended comes back."""
        bodies.query(request)
        return Response(UserSerializer(deactivation.reactivate(actor=caller(request), username=user)).data)


class UserSignOn(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, user: str) -> Response:
        """For site admins: untie the account from the identity provider, and end its logins and tokens."""
        bodies.query(request)
        sign_on.forget(actor=caller(request), username=user)
        return Response(status=HTTPStatus.NO_CONTENT)
