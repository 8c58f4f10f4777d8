"""Everybody's accounts, as site admins see them."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from fairturn.domain.errors import Forbidden, NotFound, quoted


def all_users(actor: User) -> QuerySet[User]:
    if not actor.is_superuser:
        raise Forbidden("only site admins may see or change other people's accounts")
    return User.objects.select_related("sign_on", "service_account")


def get_user(actor: User, username: str) -> User:
    user = all_users(actor).filter(username=username if username.isprintable() else "").first()
    if user is None:
        raise NotFound(f"there is no user {quoted(username)}")
    return user
