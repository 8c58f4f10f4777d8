"""Reading a request for a token, from a page or the API. It is above `accounts` because it needs the tree."""

import re
from datetime import timedelta

from django.contrib.auth.models import User

from apps.accounts import tokens
from apps.accounts.actions import Action
from apps.accounts.models import Token
from apps.quotas.selectors import StoredTree
from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field

KEYS = ("name", "user", "scope", "actions", "quotas", "expires_in")

_NAME = re.compile(r".{1,100}")
_SCOPE = re.compile("|".join(Token.Scope.values))
_ACTION = re.compile("|".join(Action))


def grant(*, actor: User, request: Field) -> tuple[Token, str]:
    name = request["name"].matching(_NAME, "one line of at most 100 characters")
    lifetime = timedelta(seconds=request["expires_in"].duration(tokens.DEFAULT_LIFETIME.total_seconds()))
    if not lifetime:
        request["expires_in"].fail("must be above 0")
    owner = tokens.owner(actor, request["user"].text() or None)
    return tokens.issue(
        actor=actor,
        name=name,
        username=owner.username,
        scope=request["scope"].matching(_SCOPE, "read or write") if request["scope"] else Token.Scope.WRITE,
        actions=[Action(item.matching(_ACTION, ", ".join(Action))) for item in _some(request["actions"])],
        quotas=_leaves(_some(request["quotas"]), owner),
        lifetime=lifetime,
    )


def _some(field: Field) -> list[Field]:
    """A list that a script left empty by mistake must not give a token with no limits."""
    if field and not field.items():
        field.fail("must name at least one, or be left out")
    return field.items()


def _leaves(items: list[Field], owner: User) -> list[str]:
    if not items:
        return []
    stored = StoredTree()
    own = stored.own_leaves(owner)
    known = {spelling: leaf for leaf in own for spelling in (leaf, stored.tree.path(leaf))}
    for item in items:
        if item.required().text() not in known:
            choices = ", ".join(own[:20]) or "none"
            item.fail(f"{quoted(item.text())} is not a leaf quota of {owner.username}, who has {choices}")
    return [known[item.text()] for item in items]
