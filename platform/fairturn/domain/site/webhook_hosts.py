"""The hosts that webhooks may go to.

One strict reader serves the list, the check and the connection, so that they cannot take an address for two hosts.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address

from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field

_PORTS = {"https": 443, "http": 80}
_URL = re.compile(r"(?P<scheme>https?)://(?P<authority>[^/?#]*)(?P<target>[^#]*)(#.*)?", re.IGNORECASE)
_AUTHORITY = re.compile(r"(?P<host>\[[0-9a-f:.]+\]|[^:]*)(:(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"(?=.{1,253}$)([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_ENDS_IN_A_NUMBER = re.compile(r"(.*\.)?([0-9]+|0x[0-9a-f]*)")


@dataclass(frozen=True, slots=True)
class WebhookAddress:
    scheme: str
    host: str
    """In lower case, with no brackets and no final dot."""
    port: int
    target: str
    """The path and the query."""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.target}"

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == _PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def entry(self) -> str:
        """The line of `webhook_hosts` that allows it."""
        return self.authority if self.scheme == "https" else f"http://{self.authority}"


def read_webhook_hosts(field: Field) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item.required().parsed(_parse_entry) for item in field.items()))


def allowed_address(url: str, entries: Collection[str]) -> WebhookAddress:
    """Raises ValueError with the cause."""
    address = parse_address(url)
    wildcards = [entry[1:] for entry in entries if entry.startswith("*.")]
    if address.entry in entries or (address.scheme == "https" and address.entry.endswith(tuple(wildcards))):
        return address
    raise ValueError(f"webhooks may not go there; a site admin can add {address.entry} to settings.webhook_hosts")


def parse_address(url: str) -> WebhookAddress:
    """Raises ValueError with the cause. It never quotes the path, which may be a secret."""
    if not re.fullmatch(r"[!-~]*", url) or "\\" in url:
        raise ValueError("must have no spaces, backslashes or characters beyond ASCII; write those as %XX or xn--")
    parts = _URL.fullmatch(url)
    if parts is None:
        raise ValueError("must be an address such as https://HOST/PATH")
    if "@" in parts["authority"]:
        raise ValueError("must have no user name or password")
    scheme, authority = parts["scheme"].lower(), _AUTHORITY.fullmatch(parts["authority"].lower())
    if authority is None or not 0 < (port := int(authority["port"] or _PORTS[scheme])) < 2**16:
        raise ValueError(f"{quoted(parts['authority'])} is not a host with a port from 1 to 65535")
    return WebhookAddress(scheme, _parse_host(authority["host"]), port, "/" + parts["target"].removeprefix("/"))


def _parse_host(text: str) -> str:
    name = text.removesuffix(".")
    try:
        if text.startswith("[") and text.endswith("]") and "%" not in text:
            return str(IPv6Address(text[1:-1]))
        if _ENDS_IN_A_NUMBER.fullmatch(name):  # resolvers take 0x7f.1 and 2130706433 for addresses too
            return str(IPv4Address(name))
        if _NAME.fullmatch(name):
            return name
    except ValueError:
        pass
    raise ValueError(f"{quoted(text)} is neither a host name nor an IP address in its usual form")


def _parse_entry(text: str) -> str:
    scheme, _, rest = text.rpartition("://")
    address = parse_address(f"{scheme or 'https'}://{rest.removeprefix('*.')}")
    if address.target != "/" or "#" in text:
        raise ValueError(f"must have no path; write {address.entry}")
    if not rest.startswith("*."):
        return address.entry
    if address.scheme != "https":
        raise ValueError("a wildcard needs HTTPS, whose certificate shows that a name leads where it should")
    if "." not in address.host or ":" in address.host or _ENDS_IN_A_NUMBER.fullmatch(address.host):
        raise ValueError(f"{quoted(text)} allows too much; a wildcard needs a domain, as in *.example.com")
    return f"*.{address.entry}"
