"""For the pages of sweeps and schedules."""

from datetime import datetime
from zoneinfo import ZoneInfo

from django import template

from apps.jobs.sweep_selectors import SweepStatus
from fairturn.domain.states import State

register = template.Library()

_IN_A_BAR = {
    State.SUCCEEDED: "green",
    State.FAILED: "red",
    State.CANCELLED: "secondary",
    State.STOPPING: "blue",
    State.RUNNING: "blue",
    State.STARTING: "blue",
}


@register.filter
def thousands(number: int) -> str:
    return f"{number:,}"


@register.filter
def present(status: SweepStatus) -> list[tuple[str, int]]:
    """The states that any of its jobs is in, each with how many are."""
    return [(state, count) for state, count in status.counts.items() if count]


@register.filter
def segments(status: SweepStatus) -> list[tuple[str, str]]:
    """Each with its colour, and its width in percent."""
    total = sum(status.counts.values())
    counts = ((colour, status.counts[state]) for state, colour in _IN_A_BAR.items())
    return [(colour, f"{100 * count / total:.2f}") for colour, count in counts if count]


@register.filter
def in_zone(moment: datetime, time_zone: str) -> str:
    local = moment.astimezone(ZoneInfo(time_zone))
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"


@register.filter
def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}." if clause else ""
