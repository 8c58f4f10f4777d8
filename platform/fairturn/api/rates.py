"""A limit on each user's requests. Every web process counts for itself, so that counting costs no query."""

import threading
from time import monotonic

from django.conf import settings
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

_MINUTE = 60


class UserRate(BaseThrottle):
    """A minute's worth may come at once. DRF's own throttles keep and copy the time of every request."""

    _lock = threading.Lock()
    _paid_until: dict[int, float] = {}

    def allow_request(self, request: Request, view: object) -> bool:
        if not settings.FAIRTURN_RATE_LIMIT or request.user.pk is None:
            return True
        with self._lock:
            now = monotonic()
            paid_until = max(now, self._paid_until.get(request.user.pk, now)) + _MINUTE / settings.FAIRTURN_RATE_LIMIT
            self._wait = paid_until - now - _MINUTE
            if self._wait <= 1e-6:
                self._paid_until[request.user.pk] = paid_until
                return True
        return False

    def wait(self) -> float:
        return self._wait
