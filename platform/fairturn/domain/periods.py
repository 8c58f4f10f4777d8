"""Calendar days, weeks and months, in UTC. Moments are seconds since 1970."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum


class Period(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"

    def around(self, moment: float) -> tuple[float, float]:
        """When the period that holds this moment begins, and when the next does. A week begins on Monday."""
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
