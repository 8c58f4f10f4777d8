"""A start estimate in words, the same on the pages and in the terminal."""

from datetime import datetime

_SOON = 5
"""Seconds within which a start is not worth a number."""


def start_sentence(
    now: datetime, likely: datetime | None, earliest: datetime | None, latest: datetime | None, note: str
) -> str:
    """Such as `Starts in about 2 h (between 40 min and 5 h)`."""
    if likely is None:
        return "Start time unknown" + (f": {note[0].lower()}{note[1:]}" if note else "")
    bounds = _bounds(now, earliest, latest)
    return f"Starts {start_phrase(now, likely)}" + (f" ({bounds})" if bounds else "") + (f". {note}" if note else "")


def start_phrase(now: datetime, likely: datetime | None) -> str:
    if likely is None:
        return "unknown"
    wait = _wait(now, likely)
    return f"in about {wait}" if wait else "any moment"


def roughly(seconds: float) -> str:
    """In the largest unit of which there are about two, so that rounding never misleads by much."""
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.75 * size or round(seconds / size, 1) == 1:
            return f"{round(seconds / size)} {unit}"
    return f"{round(seconds)} s"


def _bounds(now: datetime, earliest: datetime | None, latest: datetime | None) -> str:
    least = earliest and _wait(now, earliest)
    if latest is None:
        return f"{least} at the earliest, and it may be much later" if least else "it may be much later"
    most = _wait(now, latest)
    if not most or least == most:
        return ""
    return f"between {least} and {most}" if least else f"within {most}"


def _wait(now: datetime, moment: datetime) -> str:
    seconds = (moment - now).total_seconds()
    return roughly(seconds) if seconds >= _SOON else ""
