"""Reading the FAIRTURN_* variables. An empty one counts as unset, and a wrong one is refused by name."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from fairturn import loopback
from fairturn.domain.durations import DAY
from fairturn.domain.errors import InvalidInput, quoted

_SWITCHES = {"true": True, "1": True, "false": False, "0": False}
_PLACEHOLDERS = ("changeme", "change-me", "change_me", "change me", "django-insecure", "example", "placeholder", "$(")


@dataclass(frozen=True, slots=True)
class Provider:
    """The OpenID Connect provider for single sign-on."""

    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str
    scopes: str
    username_claim: str
    groups_claim: str
    admin_group: str
    new_accounts_only: bool
    session_seconds: int
    trust_seconds: int


def text(name: str) -> str:
    return os.environ.get(name, "").strip()


def texts(name: str) -> list[str]:
    return [item.strip() for item in text(name).split(",") if item.strip()]


def switch(name: str) -> bool:
    value = text(name) or "false"
    if value.lower() not in _SWITCHES:
        raise InvalidInput(f"must be true or false, not {quoted(value)}", field=name)
    return _SWITCHES[value.lower()]


def seconds(name: str, default: int) -> int:
    value = text(name) or str(default)
    if not value.isdecimal():
        raise InvalidInput(f"must be a whole number of seconds, not {quoted(value)}", field=name)
    return int(value)


def count(name: str) -> int | None:
    if text(name) and not text(name).isdecimal():
        raise InvalidInput(f"must be a whole number, not {quoted(text(name))}", field=name)
    return int(text(name)) if text(name) else None


def choice(name: str, default: str, *others: str) -> str:
    value = text(name).lower() or default
    if value not in (default, *others):
        raise InvalidInput(f"must be {' or '.join((default, *others))}, not {quoted(value)}", field=name)
    return value


def hosts(name: str) -> list[str]:
    for host in texts(name):
        if "/" in host or (":" in host and not host.endswith("]")):
            raise InvalidInput(f"{quoted(host)} must be a host name alone, with no scheme or port", field=name)
    return texts(name)


def url(name: str) -> str:
    return text(name) and _checked_url(text(name), name)


def urls(name: str) -> list[str]:
    return [_checked_url(value, name) for value in texts(name)]


def kubeconfig() -> str | None:
    given = text("FAIRTURN_KUBECONFIG")
    if not given:
        return None
    path = Path(given).absolute()
    try:
        path.open().close()
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}", field="FAIRTURN_KUBECONFIG") from None
    return str(path)


def backend() -> Literal["local", "kubernetes"]:
    match text("FAIRTURN_BACKEND"), bool(text("FAIRTURN_KUBECONFIG")):
        case ("kubernetes", _) | ("", True):
            return "kubernetes"
        case "local" | "", False:
            return "local"
        case "local", True:
            raise InvalidInput("is local, but FAIRTURN_KUBECONFIG is set; unset one", field="FAIRTURN_BACKEND")
        case other:
            raise InvalidInput(f"must be local or kubernetes, not {quoted(other[0])}", field="FAIRTURN_BACKEND")


def provider() -> Provider | None:
    issuer, client_id = url("FAIRTURN_OIDC_ISSUER"), text("FAIRTURN_OIDC_CLIENT_ID")
    if not issuer and not client_id:
        return None
    if not issuer or not client_id:
        missing = "FAIRTURN_OIDC_CLIENT_ID" if issuer else "FAIRTURN_OIDC_ISSUER"
        raise InvalidInput("must be set too, for single sign-on", field=missing)
    parts = urlsplit(issuer)
    if parts.scheme != "https" and parts.hostname not in [name.strip("[]") for name in loopback.NAMES]:
        raise InvalidInput("must begin with https://, unless it is on this machine", field="FAIRTURN_OIDC_ISSUER")
    if "/.well-known/" in parts.path:
        raise InvalidInput("must be the issuer alone, without /.well-known/...", field="FAIRTURN_OIDC_ISSUER")
    scopes = (text("FAIRTURN_OIDC_SCOPES") or "profile email").replace(",", " ").split()
    trust = _lifetime("FAIRTURN_OIDC_TRUST_SECONDS", 30 * DAY)
    return Provider(
        issuer=issuer,
        client_id=client_id,
        client_secret=text("FAIRTURN_OIDC_CLIENT_SECRET"),
        name=text("FAIRTURN_OIDC_NAME") or "single sign-on",
        scopes=" ".join(dict.fromkeys(["openid", *scopes])),
        username_claim=text("FAIRTURN_OIDC_USERNAME_CLAIM") or "preferred_username",
        groups_claim=text("FAIRTURN_OIDC_GROUPS_CLAIM") or "groups",
        admin_group=text("FAIRTURN_OIDC_ADMIN_GROUP"),
        new_accounts_only=switch("FAIRTURN_OIDC_NEW_ACCOUNTS_ONLY"),
        session_seconds=min(trust, _lifetime("FAIRTURN_OIDC_SESSION_SECONDS", DAY // 2)),
        trust_seconds=trust,
    )


def require_a_strong_secret_key() -> None:
    key = text("FAIRTURN_SECRET_KEY")
    if not key:
        problem = "must be set, to the same long random text for every process"
    elif len(key) < 50:  # the least that Django's deployment check accepts
        problem = "must have at least 50 characters"
    elif len(set(key)) < 8 or any(word in key.lower() for word in _PLACEHOLDERS):
        problem = "must be random, not a placeholder"
    else:
        return
    raise InvalidInput(f"{problem}; make one with `openssl rand -hex 32`", field="FAIRTURN_SECRET_KEY")


def _lifetime(name: str, default: int) -> int:
    if not 60 <= seconds(name, default) <= 3650 * DAY:
        raise InvalidInput("must be between 60 seconds and 10 years", field=name)
    return seconds(name, default)


def _checked_url(value: str, name: str) -> str:
    try:
        parts = urlsplit(value)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return value.rstrip("/")
    except ValueError:
        pass
    raise InvalidInput(f"{quoted(value)} must be an address such as http://HOST:PORT or https://HOST", field=name)
