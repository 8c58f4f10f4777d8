from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.siteconfig import previews
from apps.siteconfig import services as siteconfig
from apps.siteconfig.history import DEFAULT_WINDOW
from fairturn.api import bodies
from fairturn.api.access import caller
from fairturn.api.serializers import PROBLEMS, ProblemItemSerializer, Serializer
from fairturn.domain.errors import Problem
from fairturn.domain.fields import Field


class NamedJobSerializer(Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    quota = serializers.CharField()
    user = serializers.CharField()


class AffectedJobSerializer(NamedJobSerializer):
    reason = serializers.CharField()
    for_job = NamedJobSerializer(allow_null=True, help_text="Whom it is preempted for.")


class ListingSerializer(Serializer):
    total = serializers.IntegerField()
    jobs = AffectedJobSerializer(many=True, help_text=f"The oldest {previews.MAX_LISTED}.")


class EffectsSerializer(Serializer):
    preempted = ListingSerializer()
    timed_out = ListingSerializer()
    started = ListingSerializer()
    impossible = ListingSerializer()
    possible_again = ListingSerializer()
    cut_short = serializers.BooleanField(help_text="More jobs than these may start or be preempted.")


class WaitSerializer(Serializer):
    mean = serializers.FloatField()
    median = serializers.FloatField()
    p95 = serializers.FloatField()
    longest = serializers.FloatField()


class FortuneSerializer(Serializer):
    wait = WaitSerializer(allow_null=True, help_text="In seconds, of the jobs that start under both sites.")
    refused = serializers.IntegerField()
    never_started = serializers.IntegerField()
    preemptions = serializers.IntegerField()
    lost_hours = serializers.DictField(child=serializers.FloatField(), help_text="By resource.")


class ComparedSerializer(Serializer):
    jobs = serializers.IntegerField()
    compared = serializers.IntegerField(help_text="How many start under both sites.")
    current = FortuneSerializer()
    new = FortuneSerializer()


class ReplaySerializer(Serializer):
    since = serializers.DateTimeField()
    total = ComparedSerializer(source="comparison.total", allow_null=True)
    teams = serializers.DictField(source="comparison.teams", child=ComparedSerializer(), allow_null=True)
    notes = serializers.ListField(child=serializers.CharField())
    cut_short = serializers.BooleanField()


class ChangeSerializer(Serializer):
    changed = serializers.BooleanField()
    diff = serializers.CharField()
    warnings = ProblemItemSerializer(many=True)
    effects = EffectsSerializer(required=False, help_text="Of a dry run: what only the change would bring about.")
    replay = ReplaySerializer(allow_null=True, help_text="Of a dry run: recent jobs, under both sites.")


class Config(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("history", description="A duration, such as 7d: add that time's jobs.")],
        responses={(200, "application/yaml"): OpenApiTypes.STR, **PROBLEMS},
    )
    def get(self, request: Request) -> HttpResponse:
        """The site file; with `history`, a scenario."""
        actor, history = caller(request), bodies.query(request, "history")["history"]
        if not history:
            text = siteconfig.export(actor=actor)
        elif window := _window(history):
            text = siteconfig.export_history(actor=actor, window=window)
        else:
            history.fail("must be above 0; leave it out for the site alone")
        return HttpResponse(text, content_type="application/yaml; charset=utf-8")

    @extend_schema(
        parameters=[
            OpenApiParameter("dry_run", bool),
            OpenApiParameter("history", description="How far back a dry run replays: 7d by default, 0 for no replay."),
        ],
        request={"application/yaml": OpenApiTypes.STR},
        responses={200: ChangeSerializer, **PROBLEMS},
    )
    def put(self, request: Request) -> Response:
        """Apply site files, ElasticQuotaTree, Queue and ResourcePolicy documents. A key left out stays as it is."""
        actor, query = caller(request), bodies.query(request, "dry_run", "history")
        warnings: list[Problem] = []
        documents = bodies.documents(request, warnings)
        if query["dry_run"].flag():
            preview = previews.preview(actor=actor, documents=documents, window=_window(query["history"]))
            diff, foreseen = preview.diff, {"effects": preview.effects, "replay": preview.replay}
        elif query["history"]:
            query["history"].fail("goes only with dry_run=true")
        else:
            diff, foreseen = siteconfig.apply(actor=actor, documents=documents).diff, {}
        return Response(ChangeSerializer({"changed": bool(diff), "diff": diff, "warnings": warnings, **foreseen}).data)


def _window(history: Field) -> float:
    return history.duration() if history.text() else DEFAULT_WINDOW
