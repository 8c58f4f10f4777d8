from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from fairturn.domain.errors import NotFound, Refusal


class SignedInRequest(HttpRequest):
    user: User


def page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For signed-in users. A refusal becomes a page that gives its cause."""

    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except Refusal as refusal:
            status = 404 if isinstance(refusal, NotFound) else 400
            return render(request, "fairturn/refused.html", {"refusal": refusal, "status": status}, status=status)

    return guarded
