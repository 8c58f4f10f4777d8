from http import HTTPStatus

from django.contrib.auth.models import User
from django.db import transaction
from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from apps.jobs import control, dependencies, logs, selectors, submission, uploads
from apps.jobs.models import Upload
from apps.scheduler.status import draft_status, job_status, job_statuses
from fairturn.api import bodies, repeats
from fairturn.api.access import caller
from fairturn.api.serializers import (
    PROBLEMS,
    JobChangeSerializer,
    JobSerializer,
    PodSerializer,
    UploadSerializer,
    page,
    page_of,
)
from fairturn.domain.errors import InvalidInput, Problem
from fairturn.domain.extensions import read_extension
from fairturn.domain.fields import Field
from fairturn.domain.jobfile import OVERRIDES, overridden, read_job
from fairturn.domain.text import decode

_ONE_JOB = {200: JobSerializer, **PROBLEMS}


class Jobs(APIView):
    handles_repeats = True

    @extend_schema(
        operation_id="jobs_list",
        parameters=[
            OpenApiParameter("state", description="One state, or several with commas."),
            OpenApiParameter("quota"),
            OpenApiParameter("user"),
            OpenApiParameter("limit", int, description="At most 1000; by default 100."),
            OpenApiParameter("cursor", description="From `next`."),
        ],
        responses={200: page_of(JobSerializer), **PROBLEMS},
    )
    def get(self, request: Request) -> Response:
        """The jobs of the caller's departments, newest first."""
        query = bodies.query(request, "state", "quota", "user", "limit", "cursor")
        jobs, cursor = selectors.job_page(caller(request), query, query["limit"].integer(100, least=1, most=1000))
        dependencies.prefetch_parents(jobs)
        next_url = replace_query_param(request.build_absolute_uri(), "cursor", cursor) if cursor else None
        return Response(page(JobSerializer, job_statuses(jobs), next_url))

    @extend_schema(
        parameters=[
            OpenApiParameter("quota", description="Overrides the body's, as do the next four."),
            OpenApiParameter("name"),
            OpenApiParameter("priority", int),
            OpenApiParameter("time_limit", description="Seconds, or a duration such as 2h."),
            OpenApiParameter("retries", int),
            OpenApiParameter("after", description="Job ids, with commas, that must succeed first. Adds to the body's."),
            OpenApiParameter(
                "upload", description="The id of an upload, to be the job's working directory. A dry run takes any."
            ),
            OpenApiParameter("dry_run", bool),
        ],
        request={"application/json": OpenApiTypes.OBJECT, "application/yaml": OpenApiTypes.STR},
        responses={201: JobSerializer, **_ONE_JOB},
    )
    def post(self, request: Request) -> Response:
        """Submit a job spec or a RayJob manifest. A dry run answers 200 and saves nothing."""
        actor, query = caller(request), bodies.query(request, *OVERRIDES, "upload", "dry_run")
        warnings: list[Problem] = []
        wanted = submission.Submission(
            spec=overridden(read_job(bodies.documents(request, warnings)), query),
            source=decode(request.body),
            upload=_upload(actor, query),
            warnings=warnings,
            idempotency_key=repeats.key_of(request),
        )
        if query["dry_run"].flag():
            return Response(JobSerializer(draft_status(submission.rehearse(actor=actor, submission=wanted))).data)
        job = submission.submit(actor=actor, submission=wanted)
        return Response(
            JobSerializer(job_status(job)).data, HTTPStatus.CREATED, headers={"Location": f"{request.path}{job.pk}/"}
        )


class JobDetail(APIView):
    @extend_schema(responses=_ONE_JOB)
    def get(self, request: Request, job_id: str) -> Response:
        return _job_response(request, job_id)

    @extend_schema(request=JobChangeSerializer, responses=_ONE_JOB)
    def patch(self, request: Request, job_id: str) -> Response:
        """Change its priority, extend its time limit, or both."""
        bodies.query(request)
        actor, change = caller(request), bodies.arguments(request, "priority", "time_limit")
        if not (stated := change.keys()):
            change.fail("give priority, time_limit or both")
        with transaction.atomic():
            if "priority" in stated:
                control.set_priority(actor=actor, job_id=job_id, priority=change["priority"].required().integer())
            if "time_limit" in stated:
                control.extend(actor=actor, job_id=job_id, extension=read_extension(change["time_limit"]))
        return _job_response(request, job_id)


class JobAction(APIView):
    verb = ""

    @extend_schema(request=None, responses=_ONE_JOB)
    def post(self, request: Request, job_id: str) -> Response:
        bodies.query(request)
        control.ACTIONS[self.verb](actor=caller(request), job_id=job_id)
        return _job_response(request, job_id)


class JobLog(APIView):
    @extend_schema(
        parameters=[
            OpenApiParameter("offset", int, description="In bytes."),
            OpenApiParameter("attempt", int, description="From 1; by default the latest."),
        ],
        responses={(200, "text/plain"): OpenApiTypes.STR, **PROBLEMS},
    )
    def get(self, request: Request, job_id: str) -> StreamingHttpResponse:
        query = bodies.query(request, "offset", "attempt")
        job = selectors.get_job(caller(request), job_id)
        attempt = selectors.get_attempt(job, query["attempt"].integer(least=1) or None)
        offset = query["offset"].integer(least=0, most=selectors.MAX_ID)
        size = max(0, attempt.log_size - offset) if attempt else 0
        return StreamingHttpResponse(
            logs.read(attempt, offset) if attempt else [],
            content_type="text/plain; charset=utf-8",
            headers={"Content-Length": size},
        )


class JobPods(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("attempt", int, description="From 1; by default the latest.")],
        responses={200: page_of(PodSerializer), **PROBLEMS},
    )
    def get(self, request: Request, job_id: str) -> Response:
        number = bodies.query(request, "attempt")["attempt"].integer(least=1) or None
        attempt = selectors.get_attempt(selectors.get_job(caller(request), job_id), number)
        return Response(page(PodSerializer, selectors.pod_reports(attempt)))


class Uploads(APIView):
    handles_repeats = True  # an upload is named by its content

    @extend_schema(request={"application/zip": OpenApiTypes.BINARY}, responses={201: UploadSerializer, **PROBLEMS})
    def post(self, request: Request) -> Response:
        """Store a zipped working directory, for `POST jobs/?upload=ID`."""
        bodies.query(request)
        if request.stream is None:
            raise InvalidInput(bodies.NO_BODY)
        upload = uploads.store(actor=caller(request), chunks=iter(lambda: request.read(2**20), b""))
        return Response(UploadSerializer(upload).data, HTTPStatus.CREATED)


def _job_response(request: Request, job_id: str) -> Response:
    job = selectors.get_job(caller(request), job_id)
    dependencies.prefetch_parents([job])
    return Response(JobSerializer(job_status(job)).data)


def _upload(actor: User, query: Field) -> Upload | None:
    if not query["upload"]:
        return None
    # A dry run comes before the upload, so that a job which is refused uploads nothing.
    return Upload() if query["dry_run"].flag() else uploads.find(actor=actor, digest=query["upload"].text())
