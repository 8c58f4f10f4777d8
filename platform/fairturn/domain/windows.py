"""The period of a bill, in UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field
from fairturn.domain.periods import Period

_YEARS = range(1970, 9999)


@dataclass(frozen=True, slots=True)
class Window:
    start: datetime
    end: datetime
    """The first moment that is not in it."""

    def __str__(self) -> str:
        if self == month_of(self.start):
            return f"{self.start:%B %Y}"
        start, end = (f"{each:%F %T}".removesuffix(" 00:00:00") for each in (self.start, self.end))
        return f"{start} up to {end}"


def month_of(moment: datetime) -> Window:
    return Window(*(datetime.fromtimestamp(each, UTC) for each in Period.MONTH.around(moment.timestamp())))


def read_window(query: Field, now: datetime) -> Window:
    """From `month`, or `from` and `to`. With none of them, it is this month."""
    month, first, last = query["month"], query["from"], query["to"]
    if month.text():
        if first.text() or last.text():
            month.fail("give either month, or from and to")
        return month_of(month.parsed(_parse_month))
    if not first.text() and not last.text():
        return month_of(now)
    end = last.parsed(_parse_moment) if last.text() else now
    start = first.parsed(_parse_moment) if first.text() else month_of(end - timedelta(microseconds=1)).start
    if start >= end and last.text():
        last.fail("must be later than from; the period stops just before it, so one day needs the next day's date")
    if start >= end:
        first.fail("is in the future")
    return Window(start, end)


def _parse_month(text: str) -> datetime:
    match = re.fullmatch(r"(\d{4})-(0?[1-9]|1[0-2])", text.strip(), re.ASCII)
    if match is None or int(match[1]) not in _YEARS:
        raise ValueError(f"{quoted(text)} is not a month such as 2026-11")
    return datetime(int(match[1]), int(match[2]), 1, tzinfo=UTC)


def _parse_moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise ValueError(f"{quoted(text)} is not a date such as 2026-11-05, or a time such as 2026-11-05T14:30:00Z")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
