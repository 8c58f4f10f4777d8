"""Where a job's own code asks whether it is preempted, and reports back. The address is its only credential."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from apps.jobs import addresses, notices
from apps.quotas.models import SiteSettings
from fairturn.domain.errors import Conflict, NotFound


@csrf_exempt
@require_GET
@never_cache
def notice(request: HttpRequest, attempt: str, signature: str) -> HttpResponse:
    try:
        given = notices.read(addresses.find_attempt(notices.ROUTE, f"{attempt}/{signature}"))
    except NotFound as refusal:
        return _refused(refusal, HTTPStatus.NOT_FOUND)
    return JsonResponse(
        {
            "preempted": given is not None,
            "reason": given and given.reason,
            "deadline": given and given.deadline,
            "seconds_left": given and max(0, round((given.deadline - timezone.now()).total_seconds(), 3)),
            "grace_period": SiteSettings.load().grace_period,
        }
    )


@csrf_exempt
@require_POST
def report(request: HttpRequest, attempt: str, signature: str, *, what: str) -> HttpResponse:
    try:
        notices.REPORTS[what](addresses.find_attempt(notices.ROUTE, f"{attempt}/{signature}"))
    except NotFound as refusal:
        return _refused(refusal, HTTPStatus.NOT_FOUND)
    except Conflict as refusal:
        return _refused(refusal, HTTPStatus.CONFLICT)
    return HttpResponse(status=HTTPStatus.NO_CONTENT)


def _refused(refusal: Exception, status: HTTPStatus) -> HttpResponse:
    return HttpResponse(f"{refusal}\n", content_type="text/plain", status=status)
