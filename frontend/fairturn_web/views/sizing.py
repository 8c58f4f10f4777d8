from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from apps.jobs.backend import on_kubernetes
from apps.sizing import idleness, services
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput
from fairturn_web.views.base import SignedInRequest, page


@page
@require_POST
def resubmit(request: SignedInRequest, job_id: int) -> HttpResponse:
    try:
        return redirect("job", services.resubmit(actor=request.user, job_id=job_id).pk)
    except (Conflict, Forbidden, InvalidInput) as refusal:
        messages.error(request, f"It was not resubmitted: {refusal}")
        return redirect("job", job_id)


@page
@require_safe
def idle_gpus(request: SignedInRequest) -> HttpResponse:
    is_measured = on_kubernetes() and bool(settings.FAIRTURN_PROMETHEUS_URL)
    context = {"flags": idleness.idle_jobs(request.user), "is_measured": is_measured}
    return render(request, "fairturn/idle_gpus.html", context)


URLS = [
    path("jobs/<int:job_id>/resubmit/", resubmit, name="job-resubmit"),
    path("idle-gpus/", idle_gpus, name="idle-gpus"),
]
