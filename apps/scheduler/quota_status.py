"""Each quota's use: now, lately, and against its budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from django.contrib.auth.models import User
from django.utils import timezone

from apps.pools.selectors import load_chooser
from apps.quotas.selectors import StoredTree
from apps.scheduler.metering import load_meter
from apps.scheduler.snapshots import load_active
from fairturn.domain.money import MONEY_UNIT
from fairturn.domain.periods import Period
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import COST, Resources, nonzero
from fairturn.domain.site.model import Budget, QuotaNode
from fairturn.engine.choices import Chooser
from fairturn.engine.cluster import Cluster
from fairturn.engine.ledger import Ledger
from fairturn.engine.usage import Meter


@dataclass(frozen=True, slots=True)
class BudgetStatus:
    per: Period
    limits: Mapping[str, float]
    """Resource-hours by resource, and money under `cost`."""
    spent: Mapping[str, float]
    renews_at: datetime


@dataclass(frozen=True, slots=True)
class QuotaStatus:
    node: QuotaNode
    path: str
    guarantee: Resources
    used: Resources
    borrowed: Resources
    """Use beyond the guarantee, of the resources that anyone is guaranteed. The root has nobody to borrow from."""
    recent_share: float = 0
    budget: BudgetStatus | None = None


def quota_statuses(user: User) -> list[QuotaStatus]:
    stored, now = StoredTree(), timezone.now()
    tree, meter = stored.tree, load_meter(stored, load_chooser(stored, hopeful=True), now)
    used: dict[str, dict[str, int]] = {name: {} for name in tree.nodes}
    for (quota, resource), amount in Ledger(Chooser(tree, Cluster()), load_active()[0]).charged.items():
        if quota in used:  # the rest are nodes, and users' shares
            used[quota][resource] = amount
    statuses = []
    for name in stored.visible_quotas(user):
        node = tree.nodes[name]
        use = dict.fromkeys([*node.min, *node.max], 0) | used[name]
        guarantee = tree.guarantees[name]
        lent = () if node is tree.root else tree.governed
        borrowed = nonzero({each: max(0, use.get(each, 0) - guarantee.get(each, 0)) for each in lent})
        budget = _budget_status(name, node.budget, meter, now.timestamp()) if node.budget else None
        recent = meter.recent(name, now.timestamp())
        statuses.append(QuotaStatus(node, tree.path(name), guarantee, use, borrowed, recent, budget))
    return statuses


def _budget_status(quota: str, budget: Budget, meter: Meter, now: float) -> BudgetStatus:
    spent = meter.spent(quota, budget.per, now)
    units = {name: MONEY_UNIT if name == COST else UNIT for name in budget.amounts}
    return BudgetStatus(
        budget.per,
        {name: budget.amounts[name] / unit for name, unit in units.items()},
        {name: round(spent.get(name, 0) / unit, 6) for name, unit in units.items()},
        datetime.fromtimestamp(meter.renewal(budget.per, now), UTC),
    )
