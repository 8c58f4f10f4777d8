"""Finding jobs: the filters, sorts and pages that the web app and the API share."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import F, Q, QuerySet
from django.utils.dateparse import parse_date, parse_datetime

from apps.jobs.models import Job
from apps.jobs.selectors import MAX_ID, parse_id, visible_jobs
from apps.queues.models import Queue
from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field, read_data
from fairturn.domain.states import parse_states

FILTERS = ("q", "state", "quota", "user", "mine", "since", "until", "sweep")
NEWEST_FIRST = "-id"
LONGEST_SEARCH = 253

_YEARS = range(1970, 9999)


@dataclass(frozen=True, slots=True)
class _Key:
    column: str
    read: Callable[[Field], Any] = Field.text
    """Its value in a cursor."""
    may_be_null: bool = False


_KEYS = {
    "id": _Key("id"),
    "name": _Key("name"),
    "state": _Key("state"),
    "user": _Key("user__username"),
    "quota": _Key("queue__quota__name"),
    "priority": _Key("priority", Field.integer),
    "ended": _Key("ended_at", lambda value: value.parsed(_parse_moment) if value.text() else None, may_be_null=True),
}
SORTS = tuple(sign + name for name in _KEYS for sign in ("", "-"))


def matching(user: User, query: Field) -> QuerySet[Job]:
    """The jobs that the user may see and that pass all of the query's `FILTERS`. An empty filter is none."""
    jobs = visible_jobs(user)
    if words := query["q"].text().strip():
        if len(words) > LONGEST_SEARCH:
            query["q"].fail(f"is longer than any job's name, {LONGEST_SEARCH} characters")
        job_id = parse_id(words.removeprefix("#"))
        named = Q(name__icontains=words)
        if connection.vendor == "sqlite":  # which then reads the index of names, and not every row
            named = Q(pk__in=Job.objects.filter(named).values("pk"))
        jobs = jobs.filter(named | (Q(pk=job_id) if job_id else Q()))
    if query["state"].text():
        jobs = jobs.filter(state__in=query["state"].parsed(parse_states))
    if quota := query["quota"].text().rpartition("/")[2]:
        if (queue := Queue.objects.filter(quota__name=quota).values_list("pk", flat=True).first()) is None:
            query["quota"].fail(f"there is no leaf quota {quoted(quota)}")
        jobs = jobs.filter(queue=queue)
    if username := query["user"].text().strip():
        jobs = jobs.filter(user__username=username)
    if query["mine"].text() and query["mine"].flag():
        jobs = jobs.filter(user=user)
    if query["sweep"].text():
        jobs = jobs.filter(sweep=query["sweep"].integer(least=1, most=MAX_ID))
    return jobs.filter(_submitted_between(query["since"], query["until"]))


def job_page(user: User, query: Field, size: int) -> tuple[list[Job], str | None]:
    """The matching jobs in the query's `sort`, after its `cursor`; and the next page's cursor.

    A cursor is the last job's id and sorted value, so no page shifts when jobs are added before it.
    """
    sort = query["sort"].text() or NEWEST_FIRST
    if sort not in SORTS:
        query["sort"].fail(f"{quoted(sort)} is not one of {', '.join(_KEYS)}; put - before one to reverse it")
    key, falls, jobs = _KEYS[sort.removeprefix("-")], sort.startswith("-"), matching(user, query)
    if query["cursor"].text():
        jobs = jobs.filter(_after(query["cursor"], key, falls=falls))
    nulls_last = key.may_be_null or None
    first = F(key.column).desc(nulls_last=nulls_last) if falls else F(key.column).asc(nulls_last=nulls_last)
    # Only narrow rows are sorted; the page's own are then read in full.
    rows = list(jobs.order_by(first, "-id" if falls else "id").values_list("pk", key.column)[: size + 1])
    found = visible_jobs(user).in_bulk([job_id for job_id, _ in rows[:size]])
    page = [found[job_id] for job_id, _ in rows if job_id in found]
    return page, _cursor(key, *rows[size - 1]) if len(rows) > size else None


def _cursor(key: _Key, job_id: int, value: object) -> str:
    return str(job_id) if key.column == "id" else f"{job_id}:{'' if value is None else value}"


def _after(cursor: Field, key: _Key, *, falls: bool) -> Q:
    number, has_value, text = cursor.text().partition(":")
    if (job_id := parse_id(number)) is None or bool(has_value) == (key.column == "id"):
        cursor.fail(f"{quoted(cursor.text())} is not a cursor of this sort")
    beyond = "lt" if falls else "gt"
    later = Q((f"id__{beyond}", job_id))
    if not has_value:
        return later
    value, is_null = key.read(read_data({"cursor": text})["cursor"]), Q((key.column, None))
    if value is None:
        return is_null & later
    # The first term lets an index begin at the value.
    rest = Q((f"{key.column}__{beyond}e", value)) & (Q((f"{key.column}__{beyond}", value)) | later)
    return rest | is_null if key.may_be_null else rest


def _submitted_between(since: Field, until: Field) -> Q:
    start = since.parsed(_parse_moment) if since.text() else None
    end = until.parsed(_parse_end) if until.text() else None
    if start and end and start >= end:
        until.fail("is before the start of the period")
    return (Q(submitted_at__gte=start) if start else Q()) & (Q(submitted_at__lt=end) if end else Q())


def _parse_end(text: str) -> datetime:
    """A date includes its whole day."""
    return _parse_moment(text) + timedelta(days=parse_date(text.strip()) is not None)


def _parse_moment(text: str) -> datetime:
    try:
        moment = parse_datetime(text.strip())
    except ValueError:
        moment = None
    if moment is None or moment.year not in _YEARS:
        raise ValueError(f"{quoted(text)} is not a date such as 2026-11-05, or a time such as 2026-11-05T14:30:00Z")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
