"""The limits of the token that a request came with. They travel on its user, so that every selector sees them."""

from collections.abc import Iterable

from django.contrib.auth.models import User

from apps.accounts.models import Token

_TOKEN, _LIMITED_ADMIN = "presented_token", "is_limited_admin"


def impose(token: Token) -> None:
    """Within a limit to quotas, a site admin is only a manager: no shortcut for site admins can then pass the limit."""
    user = token.user
    setattr(user, _TOKEN, token)
    if token.quotas and user.is_superuser:
        user.is_superuser = False  # never saved, since such a token cannot manage
        setattr(user, _LIMITED_ADMIN, True)


def presented_token(user: User) -> Token | None:
    return getattr(user, _TOKEN, None)


def is_limited_admin(user: User) -> bool:
    return hasattr(user, _LIMITED_ADMIN)


def quota_limit(user: User) -> list[str]:
    """The only leaves that the user may now see or use; empty if there is no such limit."""
    token = presented_token(user)
    return list(token.quotas) if token else []


def within_limit(user: User, leaves: Iterable[str]) -> list[str]:
    limit = quota_limit(user)
    return [leaf for leaf in leaves if leaf in limit or not limit]
