from http import HTTPStatus

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import Throttled
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts import services
from apps.accounts.failed_logins import TooManyFailures
from apps.accounts.selectors import kind_of, memberships_of
from apps.quotas.selectors import StoredTree
from fairturn.api import bodies
from fairturn.api.access import caller
from fairturn.api.serializers import Serializer
from fairturn.api.tokens import TokenSerializer
from fairturn.api.users import KINDS


class OwnRoleSerializer(Serializer):
    department = serializers.CharField(source="department.name")
    role = serializers.CharField(source="role.name")
    manager = serializers.BooleanField(source="role.manager")
    max_priority = serializers.IntegerField(source="role.max_priority")
    from_sign_on = serializers.BooleanField()


class MeSerializer(Serializer):
    user = serializers.CharField()
    email = serializers.CharField(allow_blank=True)
    account = serializers.ChoiceField(KINDS)
    site_admin = serializers.BooleanField(help_text="False with a token that is limited to quotas.")
    roles = OwnRoleSerializer(many=True)
    quotas = serializers.ListField(child=serializers.CharField(), help_text="The user's leaves, within the token's.")
    token = TokenSerializer()


class EmailChangeSerializer(Serializer):
    email = serializers.CharField(allow_blank=True, max_length=254, help_text="Empty clears it.")


class PasswordChangeSerializer(Serializer):
    current_password = serializers.CharField()
    new_password = serializers.CharField()


class Me(APIView):
    any_token_reads = True

    @extend_schema(responses={200: MeSerializer})
    def get(self, request: Request) -> Response:
        """Whose token this is, and what it may do. Any valid token may ask."""
        bodies.query(request)
        return _me(request)

    @extend_schema(request=EmailChangeSerializer, responses={200: MeSerializer})
    def patch(self, request: Request) -> Response:
        """Change the caller's e-mail address."""
        bodies.query(request)
        if email := bodies.arguments(request, "email")["email"]:
            services.set_email(actor=caller(request), email=email.text())
        return _me(request)


class MyPassword(APIView):
    # Not POST: with an Idempotency-Key a refusal is rolled back, and a wrong guess would not count.
    @extend_schema(request=PasswordChangeSerializer, responses={204: None})
    def put(self, request: Request) -> Response:
        """Change it. Every login of the user's ends; their tokens stay."""
        bodies.query(request)
        body = bodies.arguments(request, "current_password", "new_password")
        current, new = (body[key].required().text() for key in ("current_password", "new_password"))
        try:
            services.change_password(actor=caller(request), current=current, new=new)
        except TooManyFailures as refusal:
            raise Throttled(refusal.seconds, "Too many wrong passwords.") from None
        return Response(status=HTTPStatus.NO_CONTENT)


def _me(request: Request) -> Response:
    user = caller(request)
    me = {
        "user": user.username,
        "email": user.email,
        "account": kind_of(user),
        "site_admin": user.is_superuser,
        "roles": memberships_of(user),
        "quotas": list(StoredTree().usable_leaves(user)),
        "token": request.auth,
    }
    return Response(MeSerializer(me).data)
