"""Calendar hours, days, weeks and months, in UTC."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from enum import StrEnum


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    def around(self, moment: float) -> tuple[float, float]:
        """When the period that holds this moment begins, and the next, in Unix time. A week begins on Monday."""
        day = datetime.fromtimestamp(moment // 1, UTC).replace(hour=0, minute=0, second=0)
        if self is Period.MONTH:
            first = day.replace(day=1)
            following = (first + timedelta(days=31)).replace(day=1)
        elif self is Period.WEEK:
            first = day - timedelta(days=day.weekday())
            following = first + timedelta(days=7)
        else:
            first, following = day, day + timedelta(days=1)
        return int(first.timestamp()), int(following.timestamp())


class Grain(StrEnum):
    """What use is added up by, longest first."""

    MONTH = "month"
    DAY = "day"
    HOUR = "hour"

    def start(self, moment: datetime) -> datetime:
        """Of the one that holds this moment, which is in UTC."""
        day, hour = 1 if self is Grain.MONTH else moment.day, moment.hour if self is Grain.HOUR else 0
        return datetime(moment.year, moment.month, day, hour, tzinfo=UTC)

    def end(self, moment: datetime) -> datetime:
        if self is Grain.MONTH:
            return self.start(self.start(moment) + timedelta(days=31))
        return self.start(moment) + timedelta(hours=1 if self is Grain.HOUR else 24)

    def starts(self, first: datetime, end: datetime) -> Iterator[datetime]:
        """Of the one that holds `first`, and of all that follow it before `end`."""
        yield self.start(first)
        while (first := self.end(first)) < end:
            yield first
