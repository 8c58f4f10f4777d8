"""The things that there are to tell, as webhooks give them."""

import uuid
from datetime import datetime
from typing import Any

from django.utils import timezone

from apps.jobs.models import Event
from apps.notifications.configuration import link
from apps.notifications.models import Endings, Notice, Subscription
from apps.scheduler.quota_status import BudgetStatus

JOB_TYPES = {
    "failed": "job.failed",
    "preempted": "job.preempted",
    "cancelled": "job.cancelled",
    "succeeded": "job.succeeded",
    "running": "job.started",
}
"""By the kind of event, with the most pressing first."""
BUDGET, TEST = "budget.threshold", "test"

_ENDINGS: dict[str, set[str]] = {Endings.ALL: {"succeeded", "failed", "cancelled"}, Endings.FAILURES: {"failed"}}
_LONGEST_MESSAGE = 1000


def kinds_for(subscription: Subscription) -> set[str]:
    chosen = {"running": subscription.started, "preempted": subscription.preempted}
    return {kind for kind, is_chosen in chosen.items() if is_chosen} | _ENDINGS.get(subscription.ended, set())


def of_event(event: Event) -> Notice:
    job = event.job
    about = {"id": str(job.pk), "name": job.name, "user": job.user.username, "quota": job.queue.quota.name}
    notice = _notice(
        JOB_TYPES[event.kind],
        str(event.number),
        event.at,
        message=event.message[:_LONGEST_MESSAGE],
        job=about | {"state": event.state},
        url=link(f"/jobs/{job.pk}/"),
    )
    notice.job_id = job.pk
    return notice


def of_budget(quota: str, threshold: int, status: BudgetStatus) -> Notice:
    budget = {
        "quota": quota,
        "threshold": threshold,
        "per": status.per.value,
        "limits": dict(status.limits),
        "spent": dict(status.spent),
        "renews_at": status.renews_at.isoformat(),
    }
    key = f"{quota}:{status.renews_at:%F}:{threshold}"
    return _notice(BUDGET, key, timezone.now(), budget=budget, url=link("/quotas/"))


def of_test() -> Notice:
    return _notice(TEST, str(uuid.uuid4()), timezone.now(), url=link("/account/notifications/"))


def _notice(type_: str, key: str, at: datetime, **details: Any) -> Notice:
    return Notice(type=type_, data={"id": key, "type": type_, "at": at.isoformat(), **details})
