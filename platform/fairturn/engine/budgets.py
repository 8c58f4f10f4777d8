"""Whose budget is spent."""

from dataclasses import dataclass

from fairturn.domain.periods import Period
from fairturn.domain.resources import in_order
from fairturn.engine.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class SpentBudget:
    quota: str
    resource: str
    spent: float
    limit: int
    per: Period
    renews_at: float


def spent_budgets(snapshot: Snapshot) -> dict[str, SpentBudget]:
    """By each leaf that must wait: the spent budget above it that renews last."""
    by_leaf: dict[str, SpentBudget] = {}
    for quota, budget in snapshot.tree.budgets.items():
        if not (meter := snapshot.meter):
            break
        spent = meter.spent(quota, budget.per, snapshot.now)
        if over := in_order(name for name, limit in budget.amounts.items() if spent.get(name, 0) >= limit):
            renews_at = meter.renewal(budget.per, snapshot.now)
            found = SpentBudget(quota, over[0], spent[over[0]], budget.amounts[over[0]], budget.per, renews_at)
            for leaf in snapshot.tree.nodes[quota].leaves():
                if leaf.name not in by_leaf or by_leaf[leaf.name].renews_at <= renews_at:
                    by_leaf[leaf.name] = found
    return by_leaf
