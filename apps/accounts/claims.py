"""Reading what the identity provider says of someone."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from apps.accounts.services import is_email
from fairturn.domain.errors import Forbidden
from fairturn.environment import Provider


@dataclass(frozen=True, slots=True)
class Person:
    subject: str
    username: str
    is_exact_name: bool
    """False if characters had to be replaced, so that two people's names could have become one."""
    email: str
    groups: frozenset[str]


def read_person(claims: Mapping[str, Any], provider: Provider) -> Person:
    subject = _text(claims.get("sub"))
    if not subject:
        raise Forbidden("the identity provider gave no usable subject")
    email, verified = _text(claims.get("email")), str(claims.get("email_verified")).lower()
    # Anyone could have typed an address that is not verified, so it names nobody.
    naming = {**claims, "email": email if verified == "true" else ""}
    given = _text(_find(naming, provider.username_claim)) or naming["email"] or subject
    username = re.sub(r"[^\w.@+-]", "-", unicodedata.normalize("NFKC", given))[:150]
    groups = _find(claims, provider.groups_claim)
    return Person(
        subject=subject,
        username=username,
        is_exact_name=username == given,
        email=email if verified != "false" and is_email(email) else "",
        groups=frozenset(map(_text, groups if isinstance(groups, list) else [groups])) - {""},
    )


def _find(claims: Any, name: str) -> Any:
    """A claim's name may have dots in it, or be a path such as `realm_access.roles`."""
    if not isinstance(claims, Mapping):
        return None
    first, dot, rest = name.partition(".")
    return _find(claims.get(first), rest) if dot and name not in claims else claims.get(name)


def _text(value: Any) -> str:
    return value if isinstance(value, str) and value.isprintable() and len(value) <= 255 else ""
