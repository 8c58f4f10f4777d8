from http import HTTPStatus

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts import tokens
from apps.accounts.actions import Action
from apps.accounts.models import Token
from apps.jobs.selectors import parse_id
from apps.siteconfig import token_requests
from fairturn.api import bodies, paging
from fairturn.api.access import caller
from fairturn.api.serializers import DurationField, Serializer, page_of
from fairturn.domain.errors import NotFound, quoted

_ACTIONS = [action.value for action in Action]


class TokenSerializer(Serializer):
    id = serializers.CharField(source="pk")
    name = serializers.CharField()
    user = serializers.CharField(source="user.username")
    scope = serializers.ChoiceField(Token.Scope.values)
    actions = serializers.ListField(child=serializers.ChoiceField(_ACTIONS), source="allowed_actions")
    quotas = serializers.ListField(child=serializers.CharField(), help_text="Empty if it is not limited to some.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="Shown only this once.")


class TokenRequestSerializer(Serializer):
    name = serializers.CharField(max_length=100)
    user = serializers.CharField(
        required=False, help_text="A service account that you manage; for site admins, anyone."
    )
    scope = serializers.ChoiceField(Token.Scope.values, required=False, help_text="read is short for that one action.")
    actions = serializers.ListField(
        child=serializers.ChoiceField(_ACTIONS),
        min_length=1,
        required=False,
        help_text="By default those of the calling token; without manage if it is for a service account or has quotas.",
    )
    quotas = serializers.ListField(
        child=serializers.CharField(), min_length=1, required=False, help_text="The leaves that it is limited to."
    )
    expires_in = DurationField(required=False, help_text="A duration such as 90d. By default a year.")


class Tokens(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("user", description="Only this user's."), *paging.PARAMETERS],
        responses={200: page_of(TokenSerializer)},
    )
    def get(self, request: Request) -> Response:
        """The valid tokens of the caller and of the service accounts that they manage; for a site admin, all."""
        query, rows = bodies.query(request, "user", *paging.KEYS), tokens.visible_to(caller(request))
        rows = paging.equal(rows, user__username=query["user"])
        return paging.respond(request, TokenSerializer, *paging.by_id(query, rows))

    @extend_schema(request=TokenRequestSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        """Make one. It can do no more than the calling token."""
        bodies.query(request)
        wanted = bodies.arguments(request, *token_requests.KEYS)
        token, secret = token_requests.grant(actor=caller(request), request=wanted)
        data = {**TokenSerializer(token).data, "token": secret}
        return Response(data, HTTPStatus.CREATED, headers={"Cache-Control": "no-store"})


class TokenDetail(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_id: str) -> Response:
        """Revoke it."""
        bodies.query(request)
        if (number := parse_id(token_id)) is None:
            raise NotFound(f"there is no token {quoted(token_id)}")
        tokens.revoke(actor=caller(request), token_id=number)
        return Response(status=HTTPStatus.NO_CONTENT)
