"""The mail server and the site's public address, from FAIRTURN_* variables."""

from dataclasses import dataclass, field
from email.utils import parseaddr
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from fairturn import environment
from fairturn.domain.errors import InvalidInput

NO_MAIL = "this site sends no e-mail; a site admin can set FAIRTURN_EMAIL_URL and FAIRTURN_EMAIL_FROM"
_URL, _FROM = "FAIRTURN_EMAIL_URL", "FAIRTURN_EMAIL_FROM"
_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}


@dataclass(frozen=True, slots=True)
class MailServer:
    scheme: str
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    sender_name: str
    sender: str


def check() -> None:
    """So that a wrong variable is refused when a process starts, and not at its first message."""
    mail_server()
    link("/")


def link(path: str) -> str | None:
    site = environment.url("FAIRTURN_PUBLIC_URL")
    return site + path if site else None


def is_mail_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return text.isascii() and text.isprintable() and '"' not in text and "=?" not in text


def mail_server() -> MailServer | None:
    """Its refusals never quote the URL, which may hold a password."""
    if not environment.text(_URL):
        return None
    try:
        url = urlsplit(environment.text(_URL))
        port = url.port or _PORTS.get(url.scheme)
    except ValueError:
        port = None
    if not port or url.scheme not in _PORTS or not url.hostname or url.path.strip("/") or url.query or url.fragment:
        forms = "smtp://HOST, smtp+tls://USER:PASSWORD@HOST or smtp+ssl://USER:PASSWORD@HOST"
        raise InvalidInput(f"must be {forms}, with :PORT if need be, and with signs in a password as %XX", field=_URL)
    if url.username and url.scheme == "smtp":
        raise InvalidInput("would send its password unencrypted; use smtp+tls:// or smtp+ssl://", field=_URL)
    name, sender = parseaddr(environment.text(_FROM))
    if not is_mail_address(sender):
        raise InvalidInput(f"must be the address that mail comes from, since {_URL} is set", field=_FROM)
    username, password = unquote(url.username or ""), unquote(url.password or "")
    return MailServer(url.scheme, url.hostname, port, username, password, name or "Fairturn", sender)
