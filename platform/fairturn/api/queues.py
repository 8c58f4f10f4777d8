from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.scheduler.status import QueueStatus, queue_statuses
from apps.siteconfig import queue_control
from fairturn.api import bodies
from fairturn.api.access import caller
from fairturn.api.serializers import QueueSerializer, Serializer, page, page_of


class QueueChangeSerializer(Serializer):
    name = serializers.CharField(source="queue.name")
    quota = serializers.CharField(source="queue.quota.name")
    paused = serializers.BooleanField(source="queue.paused")
    draining = serializers.BooleanField(source="queue.draining")
    jobs_left = serializers.IntegerField(allow_null=True, help_text="While it is draining.")
    requeued = serializers.ListField(child=serializers.CharField())
    left_running = serializers.ListField(child=serializers.CharField(), help_text="Not requeued: not preemptible.")
    summary = serializers.CharField()


class QueueDepthSerializer(QueueSerializer):
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="Of its unfinished jobs, by state.")

    def get_jobs_left(self, status: QueueStatus) -> int | None:
        return status.counts.total() if status.queue.draining else None

    def get_summary(self, status: QueueStatus) -> str:
        return status.summary


class Queues(APIView):
    @extend_schema(responses={200: page_of(QueueDepthSerializer)})
    def get(self, request: Request) -> Response:
        """The queues of the caller's departments, each with its first 1,000 jobs."""
        bodies.query(request)
        return Response(page(QueueDepthSerializer, queue_statuses(caller(request))))


class Pause(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("requeue", bool, description="Also preempt its running jobs back into it.")],
        request=None,
        responses={200: QueueChangeSerializer},
    )
    def post(self, request: Request, name: str) -> Response:
        """For managers: the queue takes jobs, but starts none. The name is the queue's or its leaf's."""
        return _act(request, name, "pause", requeue=bodies.query(request, "requeue")["requeue"].flag())


class Drain(APIView):
    @extend_schema(request=None, responses={200: QueueChangeSerializer})
    def post(self, request: Request, name: str) -> Response:
        """For managers: the queue refuses new jobs, and those that it has run to their end."""
        bodies.query(request)
        return _act(request, name, "drain")


class Resume(APIView):
    @extend_schema(request=None, responses={200: QueueChangeSerializer})
    def post(self, request: Request, name: str) -> Response:
        """For managers: ends both a pause and a drain."""
        bodies.query(request)
        return _act(request, name, "resume")


def _act(request: Request, name: str, verb: str, *, requeue: bool = False) -> Response:
    if request.body:  # so that a `requeue` in it is not silently ignored
        bodies.arguments(request)
    change = queue_control.act(actor=caller(request), name=name, verb=verb, requeue=requeue)
    return Response(QueueChangeSerializer(change).data)
