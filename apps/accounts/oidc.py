"""Asking the identity provider who someone is. Authlib does discovery, state, nonce, PKCE and the token's checks."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from django.http import HttpRequest, HttpResponse

from apps.accounts.claims import Person, read_person
from fairturn.domain.errors import Forbidden
from fairturn.environment import Provider

if TYPE_CHECKING:
    from authlib.integrations.django_client import DjangoOAuth2App

logger = logging.getLogger(__name__)

_TIMEOUT = 10
_REDISCOVER_AFTER = 3600


def send_to(provider: Provider, request: HttpRequest, callback: str) -> HttpResponse:
    with _explained():
        return _client(provider).authorize_redirect(request, callback)


def receive_from(provider: Provider, request: HttpRequest) -> Person:
    with _explained():
        client = _client(provider)
        token = client.authorize_access_token(request)
        if not token.get("id_token"):
            raise ValueError("the provider sent no ID token")
        claims: Mapping[str, Any] = token["userinfo"]
        wanted = {provider.username_claim, provider.groups_claim, "email"}
        if wanted - claims.keys() and "userinfo_endpoint" in client.server_metadata:
            claims = {**client.userinfo(token=token), **claims}
    return read_person(claims, provider)


def _client(provider: Provider) -> "DjangoOAuth2App":
    return _discovered(provider, int(time.time() // _REDISCOVER_AFTER))


@lru_cache(maxsize=1)
def _discovered(provider: Provider, period: int) -> "DjangoOAuth2App":
    from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App  # only sign-on pays for it

    client = DjangoOAuth2App(
        DjangoIntegration("provider"),
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret or None,
        server_metadata_url=f"{provider.issuer}/.well-known/openid-configuration",
        client_kwargs={"scope": provider.scopes, "code_challenge_method": "S256", "default_timeout": _TIMEOUT},
    )
    methods = client.load_server_metadata().get("token_endpoint_auth_methods_supported") or ()
    if provider.client_secret and "client_secret_post" in methods and "client_secret_basic" not in methods:
        client.client_kwargs["token_endpoint_auth_method"] = "client_secret_post"
    return client


@contextmanager
def _explained() -> Iterator[None]:
    """The details go only to the log: a link's author can write the provider's `error_description`."""
    from authlib.common.errors import AuthlibBaseError

    try:
        yield
    except (AuthlibBaseError, OSError, ValueError, RuntimeError) as error:
        logger.warning("Single sign-on failed: %.500r", str(error))
        if isinstance(error, OSError):  # as all of requests' errors are
            raise Forbidden("the identity provider is not answering as it should; try again later") from None
        causes = {
            "access_denied": "the identity provider did not let you in",
            "mismatching_state": "this sign-on has expired, or began in another browser; try again",
        }
        unknown = "the identity provider's answer was not accepted; a site admin can find why in the log"
        raise Forbidden(causes.get(getattr(error, "error", ""), unknown)) from None
