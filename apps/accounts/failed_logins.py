"""Limits on guessing passwords, counted in the database so that all processes share them.

A browser that has signed in before has a count of its own, so a stranger's guesses cannot lock its user out. Addresses
count only if the site has said how many proxies it has: otherwise everybody may seem to come from one.
"""

import ipaddress
import math
import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils import timezone
from django.utils.crypto import salted_hmac

from apps.accounts.models import FailedLogin

WINDOW = timedelta(minutes=15)
FROM_ONE_SOURCE, FOR_ONE_NAME, FOR_ALL_NAMES = 10, 50, 100

_COOKIE_LIFETIME = timedelta(days=365)


class TooManyFailures(Exception):
    def __init__(self, seconds: int) -> None:
        self.seconds, minutes = seconds, math.ceil(seconds / 60)
        super().__init__(f"Too many wrong passwords. Try again in {minutes} minute{'s' * (minutes != 1)}.")


@dataclass(frozen=True, slots=True)
class Source:
    address: str = ""
    browser: str = ""


SIGNED_IN = Source(browser="signed in")


def source_of(request: HttpRequest, username: str) -> Source:
    name = _digest(username)
    browser = request.get_signed_cookie(_cookie(name), "", salt=name, max_age=_COOKIE_LIFETIME)
    return Source(browser=browser) if browser else Source(address=_address(request))


def remember_browser(request: HttpRequest, response: HttpResponseBase, username: str) -> None:
    name = _digest(username)
    response.set_signed_cookie(
        _cookie(name),
        secrets.token_hex(16),
        salt=name,
        max_age=_COOKIE_LIFETIME,
        path=request.path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def begin(username: str, source: Source) -> FailedLogin:
    """Call it before checking the password. An attempt that it refuses does not count."""
    now = timezone.now()
    FailedLogin.objects.filter(at__lte=now - WINDOW).delete()
    attempt = FailedLogin.objects.create(name=_digest(username), address=source.address, browser=source.browser)
    limits = [(_alike(attempt), FROM_ONE_SOURCE)]
    if source.address:
        limits.append((FailedLogin.objects.filter(name=attempt.name, browser=""), FOR_ONE_NAME))
        limits.append((FailedLogin.objects.filter(address=source.address), FOR_ALL_NAMES))
    in_the_way = [row.at for rows, most in limits for row in rows.order_by("-at")[most : most + 1]]
    if in_the_way:
        attempt.delete()
        raise TooManyFailures(math.ceil((max(in_the_way) + WINDOW - now).total_seconds()))
    return attempt


def succeed(attempt: FailedLogin) -> None:
    _alike(attempt).delete()


def forgive(username: str) -> None:
    FailedLogin.objects.filter(name=_digest(username)).delete()


def _alike(attempt: FailedLogin) -> QuerySet[FailedLogin]:
    return FailedLogin.objects.filter(name=attempt.name, address=attempt.address, browser=attempt.browser)


def _address(request: HttpRequest) -> str:
    """Each proxy adds its client to X-Forwarded-For; whatever comes before those is the client's own say."""
    proxies = settings.FAIRTURN_PROXY_COUNT
    if proxies is None:
        return ""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    try:
        address = ipaddress.ip_address(hops[-1 - proxies].strip())
    except (IndexError, ValueError):
        return ""
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))  # one host has a /64


def _digest(username: str) -> str:
    return salted_hmac(__name__, username, algorithm="sha256").hexdigest()


def _cookie(name: str) -> str:
    return f"fairturn_known_{name[:8]}"
