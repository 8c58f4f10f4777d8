from http import HTTPStatus

from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse

from apps.scheduler import lease


def alive(request: HttpRequest) -> HttpResponse:
    return HttpResponse("ok\n", content_type="text/plain")


def ready(request: HttpRequest) -> HttpResponse:
    """Ready means able to take jobs, which needs neither the broker, the scheduler nor Ray."""
    try:
        stall = lease.stall()
    except DatabaseError:
        message = "the database is unreachable or not migrated\n"
        return HttpResponse(message, content_type="text/plain", status=HTTPStatus.SERVICE_UNAVAILABLE)
    return HttpResponse(f"ok, but: {stall}\n", content_type="text/plain") if stall else alive(request)
