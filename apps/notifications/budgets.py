"""Telling of each budget's thresholds, once in each period."""

from django.db import transaction
from django.utils import timezone

from apps.notifications import notices, outbox, selectors
from apps.notifications.models import Crossing, Delivery
from apps.pools.selectors import load_chooser
from apps.quotas.models import Quota
from apps.quotas.selectors import StoredTree
from apps.scheduler.metering import load_meter
from apps.scheduler.quota_status import BudgetStatus, budget_status


def check() -> None:
    subscriptions = list(selectors.active().exclude(budget_thresholds=[]))
    if not subscriptions or not Quota.objects.filter(archived=False).exclude(budget={}).exists():
        return
    stored, now = StoredTree(), timezone.now()
    meter = load_meter(stored, load_chooser(stored, hopeful=True), now)
    told = set(Crossing.objects.values_list("subscription", "quota", "renews_at", "threshold"))
    for quota, node in stored.tree.nodes.items():
        if node.budget is None:
            continue
        status, department = budget_status(quota, node.budget, meter, now.timestamp()), stored.department_id(quota)
        for each in subscriptions:
            if each.whole_site or (department and each.department_id == department):
                reached = [percent for percent in each.budget_thresholds if _has_reached(status, percent)]
                if new := [percent for percent in reached if (each.pk, quota, status.renews_at, percent) not in told]:
                    _tell(each.pk, quota, status, new)


def _has_reached(status: BudgetStatus, percent: int) -> bool:
    return any(status.spent[name] * 100 >= limit * percent for name, limit in status.limits.items())


@transaction.atomic
def _tell(subscription_id: int, quota: str, status: BudgetStatus, thresholds: list[int]) -> None:
    """Of several that were passed at once, only the highest is news."""
    for subscription in outbox.lock([subscription_id]):
        for threshold in thresholds:
            _, is_new = subscription.crossings.get_or_create(
                quota=quota, threshold=threshold, renews_at=status.renews_at
            )
            if is_new and threshold == thresholds[-1]:
                outbox.add_alone(subscription, Delivery.Kind.BUDGET, notices.of_budget(quota, threshold, status))
