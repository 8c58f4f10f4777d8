"""Addresses that are an attempt's only credential. Each holds for one route, while its attempt is open."""

from django.conf import settings
from django.core import signing

from apps.jobs.attempts import open_attempts
from apps.jobs.models import Attempt
from fairturn.domain.errors import NotFound

WRONG = "this address is wrong, or its attempt is over"


def signed_address(route: str, attempt: Attempt) -> str:
    """Empty if jobs have no way to reach the web process."""
    server = str(settings.FAIRTURN_INTERNAL_URL)
    return server and f"{server}/{route}/{_signer(route).sign(attempt.name)}"


def find_attempt(route: str, signed: str) -> Attempt:
    try:
        return open_attempts().defer("seen").get(name=_signer(route).unsign(signed))
    except (signing.BadSignature, Attempt.DoesNotExist):
        raise NotFound(WRONG) from None


def _signer(route: str) -> signing.Signer:
    return signing.Signer(salt=f"fairturn.{route}", sep="/")
