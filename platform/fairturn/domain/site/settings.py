"""Reading a site file's `settings`."""

import re
from dataclasses import fields
from fractions import Fraction

from fairturn.domain.durations import DAY, format_duration
from fairturn.domain.errors import quoted
from fairturn.domain.fields import Field
from fairturn.domain.nodefilters import LABEL_VALUE, LABEL_VALUE_RULE
from fairturn.domain.quantities import UNIT
from fairturn.domain.site.model import GangScheduler, Settings
from fairturn.domain.site.webhook_hosts import read_webhook_hosts

MAX_OVERSELL = 1000
LEAST_KEPT = {"keep_jobs": DAY, "keep_logs": 3600, "keep_uploads": 3600}
"""What is pruned is gone, so `30` or `3m` must not pass for days or months."""

_DEFAULT = Settings()
_IMAGE = re.compile(r"[!-~]{1,500}")


def read_settings(section: Field) -> Settings:
    section.only([each.name for each in fields(Settings)])
    image, queue = section["default_image"], section["gang_queue"]
    settings = Settings(
        min_runtime=section["min_runtime"].duration(_DEFAULT.min_runtime),
        start_timeout=section["start_timeout"].duration(_DEFAULT.start_timeout),
        max_recycles=section["max_recycles"].integer(_DEFAULT.max_recycles, least=0),
        oversell=Fraction(section["oversell"].quantity(), UNIT) if section["oversell"] else _DEFAULT.oversell,
        stop_timeout=section["stop_timeout"].duration(_DEFAULT.stop_timeout),
        default_image=image.matching(_IMAGE, "an image's name, with no spaces") if image else _DEFAULT.default_image,
        gang_scheduler=_gang_scheduler(section["gang_scheduler"]),
        gang_queue=queue.matching(LABEL_VALUE, LABEL_VALUE_RULE) if queue.text() else "",
        reserve_after=section["reserve_after"].duration(_DEFAULT.reserve_after),
        half_life=section["half_life"].duration(_DEFAULT.half_life),
        grace_period=section["grace_period"].duration(_DEFAULT.grace_period),
        stop_idle_gpus_after=section["stop_idle_gpus_after"].duration(),
        webhook_hosts=read_webhook_hosts(section["webhook_hosts"]),
        keep_jobs=section["keep_jobs"].duration(),
        keep_logs=section["keep_logs"].duration(),
        keep_uploads=section["keep_uploads"].duration(),
    )
    for key in ("start_timeout", "stop_timeout", "oversell", "half_life"):
        if not getattr(settings, key):
            section[key].fail("must be above 0")
    if settings.oversell > MAX_OVERSELL:
        section["oversell"].fail(f"must be at most {MAX_OVERSELL}")
    for key, least in LEAST_KEPT.items():
        if 0 < getattr(settings, key) < least:
            section[key].fail(f"must be at least {format_duration(least)}, such as 90d, or 0 to keep them for ever")
    return settings


def _gang_scheduler(field: Field) -> GangScheduler:
    try:
        return GangScheduler(field.text(GangScheduler.NONE).lower())
    except ValueError:
        field.fail(f"{quoted(field.text())} is not a gang scheduler; use one of {', '.join(GangScheduler)}")
