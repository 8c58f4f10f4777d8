"""Whether to send a request again, and when."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from time import monotonic, sleep, time

PATIENCE = 300
"""How long the server may be away, as in a restart."""
FIRST_PATIENCE = 5
"""For a server that has never answered, whose address may well be wrong."""

_PASSING = (None, HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 3


@dataclass
class Setback(Exception):
    """One try has failed."""

    error: Exception
    """What the caller gets if it is the last."""
    status: int | None = None
    was_sent: bool = True
    retry_after: str = ""


@dataclass(slots=True)
class Retries:
    """Of one request."""

    is_read: bool
    is_repeatable: bool
    """Whether doing it twice is the same as doing it once."""
    has_answered: bool
    patience: float | None
    on_retry: Callable[[Exception], None] | None
    _since: float | None = None
    _pause: float = _FIRST_PAUSE
    _may_have_acted: bool = False

    def pause_after(self, setback: Setback) -> None:
        """Raises the setback's error if there is to be no other try."""
        is_limited = setback.status == HTTPStatus.TOO_MANY_REQUESTS
        self.has_answered |= is_limited
        self._may_have_acted |= setback.was_sent and not is_limited and not self.is_read
        # While a server restarts, it and its proxies answer in many ways.
        will_pass = is_limited or setback.status in _PASSING or (self.is_read and self.has_answered)
        if not will_pass or (self._may_have_acted and not self.is_repeatable):
            raise setback.error from None
        is_first = self._since is None
        self._since = self._since or monotonic()
        usual = PATIENCE if self.has_answered or self._may_have_acted else FIRST_PATIENCE
        left = self._since + (usual if self.patience is None else self.patience) - monotonic()
        if left <= (asked := _seconds(setback.retry_after)):
            raise setback.error from None
        if is_first and self.on_retry:
            self.on_retry(setback.error)
        # At random, so that the pipelines which waited do not all come back at once.
        sleep(min(left, asked + self._pause * random.uniform(0.5, 1)))
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)

    def start_over(self) -> None:
        self._since, self._pause, self.has_answered = None, _FIRST_PAUSE, True


def _seconds(retry_after: str) -> float:
    if retry_after.strip().isdecimal():
        return float(retry_after)
    moment = parsedate_tz(retry_after)
    return max(0, mktime_tz(moment) - time()) if moment else 0
