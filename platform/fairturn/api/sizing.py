from http import HTTPStatus
from typing import Any

from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.actions import Action
from apps.jobs.selectors import get_attempt, get_job
from apps.scheduler.status import draft_status, job_status
from apps.sizing import idleness, selectors, services
from fairturn.api import bodies
from fairturn.api.access import caller
from fairturn.api.serializers import ATTEMPT, DRY_RUN, LOCATION, JobSerializer, Serializer, page, page_of
from fairturn.domain.quantities import as_number


@extend_schema_field(OpenApiTypes.NUMBER)
class MeasureField(serializers.Field[int, Any, int | float, Any]):
    def to_representation(self, value: int) -> int | float:
        return as_number(value)


class GroupUseSerializer(Serializer):
    group = serializers.CharField()
    resource = serializers.CharField()
    asked = MeasureField(help_text="Like the other amounts, for the Ray container of one pod.")
    mean = MeasureField(source="summary.mean")
    p95 = MeasureField(source="summary.p95", help_text="Of the busiest pod of each sample.")
    peak = MeasureField(source="summary.peak")
    samples = serializers.IntegerField(source="summary.count")


class SuggestedChangeSerializer(Serializer):
    group = serializers.CharField()
    container = serializers.CharField()
    resource = serializers.CharField()
    asked = MeasureField()
    suggested = MeasureField()


class SuggestionSerializer(Serializer):
    changes = SuggestedChangeSerializer(many=True)
    reason = serializers.CharField(help_text="For the changes, or for there being none.")
    caution = serializers.CharField(allow_blank=True)


class IdleGpusSerializer(Serializer):
    id = serializers.CharField(source="job.pk")
    name = serializers.CharField(source="job.name")
    user = serializers.CharField(source="job.user.username")
    quota = serializers.CharField(source="job.queue.quota.name")
    idle = serializers.IntegerField()
    held = serializers.IntegerField()
    since = serializers.DateTimeField()
    stops_at = serializers.DateTimeField(allow_null=True, help_text="Null if it is only flagged.")
    summary = serializers.CharField()


class SizingSerializer(Serializer):
    attempt = serializers.IntegerField(source="attempt.number", allow_null=True)
    use = GroupUseSerializer(source="uses", many=True)
    notes = serializers.ListField(child=serializers.CharField(), help_text="What has no samples, and why.")
    suggestion = SuggestionSerializer(source="advice", help_text="From all its attempts.")
    idle_gpus = IdleGpusSerializer(allow_null=True)


class JobUse(APIView):
    @extend_schema(
        parameters=[ATTEMPT],
        responses={200: SizingSerializer},
    )
    def get(self, request: Request, job_id: str) -> Response:
        """What the job uses against what it asked for, and what it should ask for instead."""
        number = bodies.query(request, "attempt")["attempt"].integer(least=1) or None
        job = get_job(caller(request), job_id)
        return Response(SizingSerializer(selectors.sizing_of(job, get_attempt(job, number))).data)


class Resubmit(APIView):
    token_action = Action.SUBMIT

    @extend_schema(
        parameters=[DRY_RUN, LOCATION],
        request=None,
        responses={200: JobSerializer, 201: JobSerializer},
    )
    def post(self, request: Request, job_id: str) -> Response:
        """Submit the job again with the suggested request. A repeat gives the same job; a dry run answers 200."""
        if bodies.query(request, "dry_run")["dry_run"].flag():
            return Response(JobSerializer(draft_status(services.rehearse(actor=caller(request), job_id=job_id))).data)
        job = services.resubmit(actor=caller(request), job_id=job_id)
        location = f"{request.path.rsplit('/', 3)[0]}/{job.pk}/"
        return Response(JobSerializer(job_status(job)).data, HTTPStatus.CREATED, headers={"Location": location})


class IdleJobs(APIView):
    @extend_schema(responses={200: page_of(IdleGpusSerializer)})
    def get(self, request: Request) -> Response:
        """The jobs of the caller's departments that hold idle GPUs, those with the most first."""
        bodies.query(request)
        return Response(page(IdleGpusSerializer, idleness.idle_jobs(caller(request))))


URLS = [
    path("jobs/<str:job_id>/usage/", JobUse.as_view()),
    path("jobs/<str:job_id>/resubmit/", Resubmit.as_view()),
    path("idle-gpus/", IdleJobs.as_view()),
]
