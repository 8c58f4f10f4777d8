"""Posting JSON, signed as the Standard Webhooks specification says."""

import base64
import hmac
import http.client
import json
import secrets
import time
from http import HTTPStatus
from typing import Any

from apps.notifications import wire
from fairturn.domain.site.webhook_hosts import WebhookAddress

_PREFIX = "whsec_"
_LONGEST_RETRY_AFTER = 3600


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def post(address: WebhookAddress, document: dict[str, Any], delivery_id: str, secret: str) -> None:
    """Only the answer's head is read, and only its status shown: nobody can use this to read an inner server."""
    body, timestamp = json.dumps(document).encode(), str(int(time.time()))
    headers = {
        "Host": address.authority,
        "User-Agent": "Fairturn",
        "Content-Type": "application/json",
        "Connection": "close",
        "Webhook-Id": delivery_id,
        "Webhook-Timestamp": timestamp,
    }
    if secret:
        key = base64.b64decode(secret.removeprefix(_PREFIX))
        digest = hmac.digest(key, f"{delivery_id}.{timestamp}.".encode() + body, "sha256")
        headers["Webhook-Signature"] = f"v1,{base64.b64encode(digest).decode()}"
    with wire.connection(address.host, address.port, tls=address.scheme == "https") as link:
        client = http.client.HTTPConnection(address.host, address.port)
        client.sock = link
        try:
            client.request("POST", address.target, body, headers)
            with client.getresponse() as response:
                status, retry_after = response.status, response.getheader("Retry-After", "")
        except http.client.HTTPException:
            raise wire.Undelivered("it gave no HTTP answer") from None
    _judge(status, retry_after)


def _judge(status: int, retry_after: str) -> None:
    answer = f"it answered {status} {http.client.responses.get(status, '')}".strip()
    if status // 100 == 3:
        raise wire.Undelivered(f"{answer}, and redirects are not followed", is_final=True)
    if status // 100 != 2:
        pause = min(int(retry_after[:9]), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0
        raise wire.Undelivered(answer, is_final=status == HTTPStatus.GONE, retry_after=pause)
