"""The two exceptions to "HTTPS, under a known host name": probes, and loopback.

Loopback is `fairturn up` and `kubectl port-forward`. It is told by the Host header, which a browser sets truthfully;
any other client that lies about it exposes only its own traffic.
"""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.http.request import split_domain_port

from fairturn.loopback import NAMES

_Handler = Callable[[HttpRequest], HttpResponse]

_PROBES = ("/healthz", "/readyz", "/metrics")
_SCHEME = "HTTP_X_FORWARDED_PROTO"
_EXCUSED = "fairturn.excused"


def before_security(get_response: _Handler) -> _Handler:
    """Django excuses only paths from its redirect to HTTPS, so loopback passes as HTTPS until `after_security`."""

    def handle(request: HttpRequest) -> HttpResponse:
        if request.path_info in _PROBES:  # they come by the pod's address, and their answers name no host
            request.META["HTTP_HOST"] = NAMES[0]
        if split_domain_port(request.META.get("HTTP_HOST", ""))[0] not in NAMES:
            return get_response(request)
        if _SCHEME not in request.META:
            request.META.update({_SCHEME: "https", _EXCUSED: True})
        response = get_response(request)
        del response["Strict-Transport-Security"]  # it would bind every other server on this machine
        if not request.is_secure():
            for cookie in response.cookies.values():
                cookie["secure"] = False
        return response

    return handle


def after_security(get_response: _Handler) -> _Handler:
    def handle(request: HttpRequest) -> HttpResponse:
        if request.META.pop(_EXCUSED, False):
            del request.META[_SCHEME]
        return get_response(request)

    return handle
