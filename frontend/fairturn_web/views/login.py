from typing import Any

from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.urls import path


class Login(LoginView):
    def get(self, request: HttpRequest, *args: str, **kwargs: Any) -> HttpResponse:
        # A live part of a page was sent here because the login ran out; reloading brings the whole page.
        if "HX-Request" in request.headers:
            return HttpResponse(headers={"HX-Refresh": "true"})
        return super().get(request, *args, **kwargs)


URLS = [path("login/", Login.as_view(), name="login"), path("logout/", LogoutView.as_view(), name="logout")]
