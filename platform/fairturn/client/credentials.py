"""Which server to call, and with which token. A stored token goes only to the server that it was stored for."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import Self

from fairturn.client.errors import Unreachable
from fairturn.domain.errors import InvalidInput
from fairturn.home import Home

CLIENT_FILE = "client.json"
"""`fairturn up` writes it at each start, so logins have a file of their own."""
CREDENTIALS_FILE = "credentials.json"


@dataclass(frozen=True, slots=True)
class Credentials:
    url: str
    token: str = field(repr=False)
    source: str
    """Where the token is from."""

    @classmethod
    def find(cls, home: Home) -> Self:
        """From the environment, else from the latest login, else from `fairturn up`."""
        if not (url := known_url(home)):
            raise Unreachable(
                f"no server is known: {home.path / CLIENT_FILE} is missing. Start one with `fairturn up`, "
                "name one with `fairturn login URL`, or set FAIRTURN_URL and FAIRTURN_TOKEN"
            )
        url, own = checked_url(url, "FAIRTURN_URL"), home.read_json(CLIENT_FILE)
        tokens = {
            "FAIRTURN_TOKEN": os.environ.get("FAIRTURN_TOKEN"),
            str(home.path / CREDENTIALS_FILE): logins(home).get(url),
            str(home.path / CLIENT_FILE): own.get("token") if own.get("url") == url else None,
        }
        source, token = next(((source, str(token).strip()) for source, token in tokens.items() if token), ("", ""))
        if not is_token(token):
            raise InvalidInput(f"must be set to a token for {url}; or run `fairturn login`", field="FAIRTURN_TOKEN")
        return cls(url, token, source)


def known_url(home: Home) -> str:
    latest = next(reversed(logins(home)), None)
    return str(os.environ.get("FAIRTURN_URL") or latest or home.read_json(CLIENT_FILE).get("url") or "").strip()


def checked_url(text: str, name: str | None = None) -> str:
    url = text.strip().rstrip("/")
    if not re.fullmatch(r"https?://([\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[\da-fA-F:]+\])(:\d{1,5})?(/[!-~]*)?", url):
        raise InvalidInput(f"{url!r} is not an address like https://fairturn.example.com", field=name)
    return url


def is_token(text: str) -> bool:
    return bool(re.fullmatch(r"[!-~]+", text))


def logins(home: Home) -> dict[str, str]:
    """Tokens by address, the latest login last."""
    return {url: token for url, token in home.read_json(CREDENTIALS_FILE).items() if isinstance(token, str)}


def store(home: Home, url: str, token: str | None) -> None:
    """None forgets it."""
    kept = {other: its for other, its in logins(home).items() if other != url} | ({url: token} if token else {})
    try:
        home.create()
        home.write(CREDENTIALS_FILE, json.dumps(kept, indent=2) + "\n")
    except OSError as error:
        raise InvalidInput(f"cannot write {home.path / CREDENTIALS_FILE}: {error.strerror}") from None
