"""A job's life: its stretches of waiting and running, and its events with the attempt that each belongs to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone

from apps.jobs.models import Attempt, Event, Job
from fairturn.domain.states import ADMITTED, WAITING


@dataclass(frozen=True, slots=True)
class Entry:
    event: Event
    attempt: Attempt | None
    """None while the job waits, and once it has ended."""


@dataclass(frozen=True, slots=True)
class Span:
    doing: str
    """`waiting`, `starting`, `running` or `stopping`."""
    seconds: float
    attempt: Attempt | None = None


def entries(events: Iterable[Event], attempts: Sequence[Attempt]) -> list[Entry]:
    def attempt_of(event: Event) -> Attempt | None:
        begun = (attempt for attempt in reversed(attempts) if attempt.started_at <= event.at)
        return next(begun, None) if event.state in ADMITTED else None

    return [Entry(event, attempt_of(event)) for event in events]


def spans(job: Job, attempts: Sequence[Attempt]) -> list[Span]:
    now = timezone.now()
    turns: list[tuple[datetime | None, str, Attempt | None]] = [(job.submitted_at, "waiting", None)]
    for attempt in attempts:
        turns += [(attempt.started_at, "starting", attempt), (attempt.running_at, "running", attempt)]
        turns.append((attempt.stopping_at, "stopping", attempt))
        if attempt is not attempts[-1] or job.state in WAITING or attempt.outcome != job.state:
            turns.append((attempt.ended_at, "waiting", None))
    passed = [(moment, doing, attempt) for moment, doing, attempt in turns if moment and moment <= now]
    ends = [*(moment for moment, _, _ in passed[1:]), job.ended_at or now]
    return [
        Span(doing, (end - start).total_seconds(), attempt)
        for (start, doing, attempt), end in zip(passed, ends, strict=False)
        if end > start
    ]
