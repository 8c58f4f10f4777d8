from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from apps.accounts.selectors import manages
from apps.jobs import control, dependencies, selectors
from apps.scheduler.status import job_status
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput
from fairturn.domain.extensions import read_extension
from fairturn.domain.fields import read_data
from fairturn.domain.states import FINISHED
from fairturn_web.views import logs
from fairturn_web.views.base import SignedInRequest, page

_MOST_PODS = 100
_MOST_DEPENDANTS = 50


@page
@require_safe
def job_detail(request: SignedInRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    number = read_data(request.GET.dict())["attempt"].integer(least=1) or None
    attempt = selectors.get_attempt(job, number)
    pods = selectors.pod_reports(attempt)
    dependencies.prefetch_parents([job])
    dependants = dependencies.dependants_of(job)
    context = {
        "job": job,
        "spec": job.spec,
        "status": job_status(job),
        "attempt": attempt,
        "pods": pods[:_MOST_PODS],
        "more_pods": len(pods[_MOST_PODS:]),
        "is_live": job.state not in FINISHED,
        "may_control": selectors.may_control(request.user, job),
        "may_extend": job.time_limit and job.state in control.EXTENSIBLE and manages(request.user, job.department_id),
        "time_left": selectors.time_left(job),
        "dependants": dependants[:_MOST_DEPENDANTS],
        "more_dependants": dependants[_MOST_DEPENDANTS:].count(),
    }
    if "HX-Request" not in request.headers:
        context["log"] = logs.panel(job, number)
    return render(request, "fairturn/job.html", context)


@page
@require_POST
def act(request: SignedInRequest, job_id: int) -> HttpResponse:
    form = read_data(request.POST.dict())
    try:
        if action := control.ACTIONS.get(form["verb"].text()):
            action(actor=request.user, job_id=job_id)
        elif form["time_limit"]:
            control.extend(actor=request.user, job_id=job_id, extension=read_extension(form["time_limit"]))
        else:
            control.set_priority(actor=request.user, job_id=job_id, priority=form["priority"].required().integer())
    except (Conflict, Forbidden, InvalidInput) as refusal:
        messages.error(request, str(refusal))
    return redirect("job", job_id)


URLS = [path("jobs/<int:job_id>/", job_detail, name="job"), path("jobs/<int:job_id>/act/", act, name="job-act")]
