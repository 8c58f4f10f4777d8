from django import template
from django.utils import timezone

from apps.jobs import log_text
from apps.jobs.models import Attempt, Job
from fairturn.domain.durations import format_duration
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import COUNTS, MACHINES, Resources, describe

register = template.Library()


@register.filter
def plain(text: str) -> str:
    return log_text.plain(text.encode(errors="replace"))


@register.filter
def length_of_time(seconds: float) -> str:
    """To the minute, from an hour on."""
    return format_duration(round(seconds) if seconds < 3600 else round(seconds / 60) * 60)


@register.filter
def lasted(attempt: Attempt) -> str:
    return length_of_time(((attempt.ended_at or timezone.now()) - attempt.started_at).total_seconds())


@register.filter
def size(resources: Resources) -> str:
    """Without what Fairturn itself counts."""
    return describe({name: amount for name, amount in resources.items() if name not in COUNTS and "@" not in name})


@register.filter
def ray_nodes(job: Job) -> int:
    return int(job.lane.demand.get(MACHINES, 0) // UNIT)
