"""Django's clock, moved by the test."""

from datetime import UTC, datetime, timedelta

from django.utils import timezone


class Clock:
    def __init__(self, monkeypatch):
        self.origin = self._now = datetime(2024, 5, 1, tzinfo=UTC)
        clock = self

        class Stopped(datetime):
            @classmethod
            def now(cls, tz=None):
                return clock._now

        # Models hold `timezone.now` itself as a default, so replacing that would miss them.
        monkeypatch.setattr(timezone, "datetime", Stopped)

    def go_to(self, seconds):
        self._now = self.origin + timedelta(seconds=seconds)

    def seconds(self, moment):
        return (moment - self.origin).total_seconds()
