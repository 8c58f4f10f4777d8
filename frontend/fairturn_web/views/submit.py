from dataclasses import replace

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path

from apps.billing.estimates import estimate_cost
from apps.jobs import submission, uploads
from apps.jobs.models import Job, Upload
from apps.quotas.selectors import StoredTree
from apps.scheduler.status import JobStatus, draft_status
from fairturn.domain.errors import InvalidInput, Problem, Refusal
from fairturn_web.forms import SubmitForm
from fairturn_web.views.base import SignedInRequest, page


@page
def submit(request: SignedInRequest) -> HttpResponse:
    leaves = list(StoredTree().usable_leaves(request.user))
    posted = request.method == "POST"
    form = SubmitForm(leaves, *((request.POST, request.FILES) if posted else ()))
    is_check, verdict = "check" in request.POST, None
    if form.is_valid():
        try:
            if not is_check:
                return redirect("job", _submit(request, form).pk)
            verdict = _check(request, form)
        except Refusal as refusal:
            form.show(refusal.problem)
    lost_file = bool(request.FILES) and "HX-Request" not in request.headers
    cost = estimate_cost(verdict.job) if verdict else None
    context = {"form": form, "leaves": leaves, "verdict": verdict, "cost": cost, "lost_file": lost_file}
    return render(request, "fairturn/submit.html", context, status=400 if posted and not is_check else 200)


def _wanted(form: SubmitForm) -> submission.Submission:
    warnings: list[Problem] = []
    return submission.Submission(form.spec(warnings), form.cleaned_data["manifest"], warnings=warnings)


def _check(request: SignedInRequest, form: SubmitForm) -> JobStatus:
    wanted = replace(_wanted(form), upload=Upload() if form.cleaned_data["code"] else None)
    return draft_status(submission.rehearse(actor=request.user, submission=wanted))


def _submit(request: SignedInRequest, form: SubmitForm) -> Job:
    wanted = _wanted(form)
    submission.rehearse(actor=request.user, submission=wanted)  # so that a refused job uploads nothing
    if archive := form.archive():
        try:
            wanted = replace(wanted, upload=uploads.store(actor=request.user, chunks=archive))
        except InvalidInput as refusal:
            raise InvalidInput(refusal.problem.message, field="code") from None
    # A double click repeats both the form's key and its content. Going back and changing something is a new job.
    key = f"form-{form.cleaned_data['key']}-{wanted.digest}"
    return submission.submit(actor=request.user, submission=replace(wanted, idempotency_key=key))


URLS = [path("submit/", submit, name="submit")]
