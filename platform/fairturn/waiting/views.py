"""Asking the view at a connection's address, through the whole of Django, and keeping its answer."""

import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode

from fairturn.waiting import ASKED_AGAIN

Scope = dict[str, Any]
Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]

_PLAIN = {"ws": "http", "wss": "https"}


@dataclass(slots=True)
class Answer:
    status: int = 0
    headers: list[tuple[bytes, bytes]] = field(default_factory=list)
    body: bytes = b""

    def json(self) -> Any:
        return json.loads(self.body)

    async def send(self, send: Send, kind: str = "http") -> None:
        await send({"type": f"{kind}.response.start", "status": self.status, "headers": self.headers})
        await send({"type": f"{kind}.response.body", "body": self.body})


class View:
    def __init__(self, django: App, scope: Scope) -> None:
        # Some proxies name a WebSocket's own scheme, which Django would take for insecure.
        headers = [
            (name, value.replace(b"ws", b"http") if name == b"x-forwarded-proto" else value)
            for name, value in scope["headers"]
        ]
        scheme = _PLAIN.get(scope["scheme"], scope["scheme"])
        self._django = django
        self._scope: Scope = scope | {"type": "http", "method": "GET", "scheme": scheme, "headers": headers}
        self.query: Mapping[str, str] = dict(parse_qsl(scope["query_string"].decode("latin-1")))

    def header(self, name: bytes) -> str:
        return str(dict(self._scope["headers"]).get(name, b"").decode("latin-1"))

    async def ask(self) -> Answer:
        return await self._call(self._scope)

    async def ask_again(self, **changes: str) -> Answer:
        return await self._call(
            self._scope | {ASKED_AGAIN: True, "query_string": urlencode({**self.query, **changes}).encode()}
        )

    async def _call(self, scope: Scope) -> Answer:
        answer = Answer()

        async def no_body() -> Message:
            return {"type": "http.request"}

        async def keep(message: Message) -> None:
            if message["type"] == "http.response.start":
                answer.status, answer.headers = message["status"], message["headers"]
            answer.body += message.get("body", b"")

        await self._django(scope, no_body, keep)
        return answer
