"""A client for the REST API, on the standard library alone so that the CLI starts quickly."""

import http.client
import json
import os
import re
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from fairturn.domain.errors import InvalidInput, Problem
from fairturn.home import Home

Json = dict[str, Any]

CLIENT_FILE = "client.json"
_LOCAL_HOSTS = ("127.0.0.1", "localhost", "::1")


class Unreachable(Exception):
    """No usable answer came from the server."""


class ApiError(Exception):
    """The server refused the request."""

    def __init__(self, status: int, problem: Problem) -> None:
        super().__init__(str(problem))
        self.status = status
        self.problem = problem


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would send the token on to the new address, and turn a POST into a GET."""

    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        return None


@dataclass(frozen=True, slots=True)
class Client:
    url: str
    token: str = field(repr=False)
    timeout: float = 60

    @classmethod
    def discover(cls, home: Home | None = None) -> Self:
        """From FAIRTURN_URL and FAIRTURN_TOKEN, else from the home's client.json."""
        home = home or Home.locate()
        stored = home.read_json(CLIENT_FILE)
        url = (os.environ.get("FAIRTURN_URL") or stored.get("url") or "").strip().rstrip("/")
        if not url:
            raise Unreachable(
                f"no server is known: {home.path / CLIENT_FILE} is missing. "
                "Start one with `fairturn up`, or set FAIRTURN_URL and FAIRTURN_TOKEN"
            )
        if not re.fullmatch(r"https?://([\w.-]+|\[[\w:]+\])(:\d{1,5})?(/[!-~]*)?", url):
            raise InvalidInput(f"{url!r} is not an address like https://fairturn.example.com", field="FAIRTURN_URL")
        # The home's token goes only to the home's server.
        token = (
            os.environ.get("FAIRTURN_TOKEN") or (stored.get("token", "") if url == stored.get("url") else "")
        ).strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise InvalidInput(f"must be set to a token for {url}", field="FAIRTURN_TOKEN")
        return cls(url, token)

    def submit(self, job: Json | str, *, idempotency_key: str | None = None, **query: object) -> Json:
        """A spec as data, or a file's text. The query is that of `POST jobs/`, such as quota, after and dry_run."""
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        return self._json("POST", "jobs/", job, query, headers)

    def upload(self, archive: bytes) -> str:
        return str(self._json("POST", "uploads/", archive)["id"])

    def jobs(self, **filters: object) -> Iterator[Json]:
        while True:
            page = self._json("GET", "jobs/", query=filters)
            yield from page["results"]
            if not page["next"]:
                return
            filters = dict(parse_qsl(urlsplit(page["next"]).query))

    def job(self, job_id: str) -> Json:
        return self._json("GET", _job_route(job_id))

    def act(self, job_id: str, verb: str) -> Json:
        """Cancel, hold, release or force-release."""
        return self._json("POST", f"{_job_route(job_id)}{verb}/")

    def set_priority(self, job_id: str, priority: int) -> Json:
        return self._json("PATCH", _job_route(job_id), {"priority": priority})

    def extend(self, job_id: str, time_limit: str) -> Json:
        """A new total such as 3h, or an addition such as +1h."""
        return self._json("PATCH", _job_route(job_id), {"time_limit": time_limit})

    def log(self, job_id: str, *, attempt: int | None = None, offset: int = 0) -> Iterator[bytes]:
        with self._open("GET", f"{_job_route(job_id)}logs/", query={"attempt": attempt, "offset": offset}) as response:
            yield from iter(lambda: response.read(2**16), b"")

    def pods(self, job_id: str, *, attempt: int | None = None) -> list[Json]:
        return list(self._json("GET", f"{_job_route(job_id)}pods/", query={"attempt": attempt})["results"])

    def pools(self) -> list[Json]:
        return list(self._json("GET", "pools/")["results"])

    def queues(self) -> list[Json]:
        return list(self._json("GET", "queues/")["results"])

    def act_on_queue(self, name: str, verb: str, **query: object) -> Json:
        """Pause, drain or resume."""
        return self._json("POST", f"queues/{_segment(name, 'a queue')}/{verb}/", query=query)

    def members(self) -> list[Json]:
        return list(self._json("GET", "members/")["results"])

    def set_limit(self, user: str, limit: Mapping[str, object], *, department: str | None = None) -> Json:
        """An empty limit clears it."""
        return self._json("PATCH", f"members/{_segment(user, 'a user')}/", {"max": limit}, {"department": department})

    def quotas(self) -> list[Json]:
        return list(self._json("GET", "quotas/")["results"])

    def export(self, **query: object) -> str:
        with self._open("GET", "config/", query=query) as response:
            return response.read().decode()

    def apply(self, text: str, *, dry_run: bool = False, **query: object) -> Json:
        return self._json("PUT", "config/", text, {"dry_run": dry_run, **query})

    def call(self, method: str, route: str, body: Json | str | bytes | None = None, **query: object) -> Json:
        """Any route that answers in JSON."""
        return self._json(method, route, body, query)

    def download(self, route: str, **query: object) -> bytes:
        with self._open("GET", route, query=query) as response:
            return response.read()

    def create_token(self, name: str, **options: object) -> Json:
        """The options are user, scope and expires_in."""
        return self._json("POST", "tokens/", {"name": name, **options})

    def _json(
        self,
        method: str,
        route: str,
        body: Json | str | bytes | None = None,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Json:
        with self._open(method, route, body, query, headers) as response:
            try:
                return dict(json.load(response))
            except (ValueError, TypeError):
                raise Unreachable(f"{self.url} answered, but not as a Fairturn server does") from None

    @contextmanager
    def _open(
        self,
        method: str,
        route: str,
        body: Json | str | bytes | None = None,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[http.client.HTTPResponse]:
        stated = {name: value for name, value in (query or {}).items() if value is not None}
        data, content_type = _encoded(body)
        request = urllib.request.Request(
            f"{self.url}/api/v1/{route}?{urlencode(stated, errors='replace')}".removesuffix("?"),
            data,
            {"Authorization": f"Bearer {self.token}", "Content-Type": content_type, **(headers or {})},
            method=method,
        )
        proxies = urllib.request.ProxyHandler({} if urlsplit(self.url).hostname in _LOCAL_HOSTS else None)
        try:
            with urllib.request.build_opener(proxies, _NoRedirects).open(request, timeout=self.timeout) as response:
                yield response
        except urllib.error.HTTPError as error:
            with error:
                raise self._refusal(error) from None
        except (OSError, OverflowError, http.client.HTTPException) as error:
            raise Unreachable(f"cannot reach {self.url}: {getattr(error, 'reason', error)}") from None

    def _refusal(self, error: urllib.error.HTTPError) -> Exception:
        if error.headers.get_content_type() == "application/problem+json":
            return ApiError(error.code, Problem(**json.load(error)["errors"][0]))
        moved = f", pointing to {error.headers['Location']}" if "Location" in error.headers else ""
        return Unreachable(f"{self.url} answered {error.code} {error.reason}{moved}")


def _job_route(job_id: str) -> str:
    return f"jobs/{_segment(job_id, 'a job id')}/"


def _segment(text: str, what: str) -> str:
    if not text or "/" in text:
        raise InvalidInput(f"{text!r} is not {what}")
    return quote(text, safe="", errors="replace")


def _encoded(body: Json | str | bytes | None) -> tuple[bytes | None, str]:
    if isinstance(body, bytes):
        return body, "application/zip"
    if isinstance(body, str):
        return body.encode(), "application/yaml"
    return None if body is None else json.dumps(body).encode(), "application/json"
