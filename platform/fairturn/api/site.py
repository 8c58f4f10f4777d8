from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from apps.scheduler.pool_status import Fullness, NodeStatus, node_page, pool_statuses
from apps.scheduler.quota_status import quota_statuses
from fairturn.api import bodies
from fairturn.api.access import caller
from fairturn.api.serializers import (
    PROBLEMS,
    AmountsField,
    PoolSerializer,
    QuotaSerializer,
    Serializer,
    page,
    page_of,
)

_NODE_STATES = [state.value for state in Fullness]


class QuotaRoomSerializer(QuotaSerializer):
    borrowed = AmountsField(help_text="The part of `used` that is beyond the guarantee.")
    free = AmountsField(help_text="Left under its max and every max above it. An unlimited resource is missing.")


class PoolRoomSerializer(PoolSerializer):
    used = AmountsField(help_text="What jobs are charged for in it.")
    node_states = serializers.DictField(child=serializers.IntegerField(), help_text="How many nodes are in each.")


class NodeSerializer(Serializer):
    name = serializers.CharField(source="room.name")
    fullness = serializers.ChoiceField(_NODE_STATES, source="room.state")
    size = AmountsField(source="room.size")
    free = AmountsField(source="room.free")
    jobs = serializers.SerializerMethodField(help_text="Those on it that the caller may see.")
    other_jobs = serializers.IntegerField(help_text="How many more there are.")

    def get_jobs(self, node: NodeStatus) -> list[str]:
        return [str(job.pk) for job in node.jobs]


class Quotas(APIView):
    @extend_schema(responses={200: page_of(QuotaRoomSerializer), **PROBLEMS})
    def get(self, request: Request) -> Response:
        """The tree, parents first. Another department appears only as its total."""
        return Response(page(QuotaRoomSerializer, quota_statuses(caller(request))))


class Pools(APIView):
    @extend_schema(responses={200: page_of(PoolRoomSerializer), **PROBLEMS})
    def get(self, request: Request) -> Response:
        """The node pools that are open to the caller's departments."""
        return Response(page(PoolRoomSerializer, pool_statuses(caller(request))))


class Nodes(APIView):
    @extend_schema(
        parameters=[
            OpenApiParameter("q", description="Part of a name."),
            OpenApiParameter("fullness", enum=_NODE_STATES),
            OpenApiParameter("limit", int, description="At most 1000; by default 100."),
            OpenApiParameter("cursor", description="From `next`."),
        ],
        responses={200: page_of(NodeSerializer), **PROBLEMS},
    )
    def get(self, request: Request, name: str) -> Response:
        """The pool's nodes by name, and how full each is."""
        query = bodies.query(request, "q", "fullness", "limit", "cursor")
        found = node_page(caller(request), name, query, query["limit"].integer(100, least=1, most=1000))
        next_url = replace_query_param(request.build_absolute_uri(), "cursor", found.cursor) if found.cursor else None
        return Response(page(NodeSerializer, found.nodes, next_url))
