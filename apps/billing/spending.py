"""What the quotas' present budgets would have shown at each step of a period."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from apps.billing.amounts import HOURS_UNIT
from apps.billing.reading import Reading
from apps.billing.scope import Scope
from apps.quotas.models import Quota
from fairturn.domain.money import MONEY_UNIT
from fairturn.domain.periods import Grain, Period
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import COST, in_order
from fairturn.domain.windows import Window

_LENGTHS = {Period.DAY: timedelta(days=1), Period.WEEK: timedelta(days=7)}


@dataclass(frozen=True, slots=True)
class Spending:
    """Of one resource of one budget, in resource-hours or money."""

    quota: str
    resource: str
    per: Period
    spent: list[float] = field(default_factory=list)
    """By the end of each step, since the budget last renewed. If it renews many times in a step: in that step."""
    limit: list[float] = field(default_factory=list)


class Budgets:
    """Those that the Quotas page shows. They count all the jobs under their quota, whatever the report's filters."""

    def __init__(self, scope: Scope, steps: Sequence[Window], grain: Grain) -> None:
        self._steps, self._grain, stored = steps, grain, scope.stored
        self._parents = {pk: (name, parent) for pk, name, parent in Quota.objects.values_list("id", "name", "parent")}
        shown = set(stored.visible_quotas(scope.user))
        if "quota" in scope.filters:
            shown &= set(self._upwards(int(scope.filters["quota"])))
        if "department" in scope.filters:
            shown = {name for name in shown if stored.department_id(name) in (None, scope.filters["department"])}
        self._budgets = {name: budget for name, budget in stored.tree.budgets.items() if name in shown and steps}
        periods = {budget.per for budget in self._budgets.values() if not self._is_spread(budget.per)}
        self._before = {per: Window(_renewal(per, steps[0].start), steps[0].start) for per in periods}
        self.edges = {window.start for window in self._before.values()}

    def spending(self, reading: Reading) -> list[Spending]:
        if not self._budgets:
            return []
        before = {per: self._spent(reading, window) for per, window in self._before.items()}
        in_steps, found = [self._spent(reading, step) for step in self._steps], []
        for quota, budget in self._budgets.items():
            for resource in in_order(budget.amounts):
                found.append(line := Spending(quota, resource, budget.per))
                unit, limit_unit = (MONEY_UNIT, MONEY_UNIT) if resource == COST else (HOURS_UNIT, UNIT)
                so_far = before[budget.per][quota, resource] if budget.per in before else 0
                for step, spent in zip(self._steps, in_steps, strict=True):
                    is_spread = self._is_spread(budget.per)
                    renews = is_spread or _renewal(budget.per, step.start) == step.start
                    so_far = spent[quota, resource] + (0 if renews else so_far)
                    periods = (step.end - step.start) / _LENGTHS[budget.per] if is_spread else 1
                    line.spent.append(so_far / unit)
                    line.limit.append(budget.amounts[resource] / limit_unit * periods)
        return found

    def _is_spread(self, per: Period) -> bool:
        """It renews many times in a step."""
        return self._grain is Grain.MONTH and per is not Period.MONTH

    def _spent(self, reading: Reading, window: Window) -> dict[tuple[str, str], int]:
        spent = defaultdict[tuple[str, str], int](int)
        counted: dict[tuple[int, str], list[tuple[tuple[str, str], str]]] = {}
        for account, figures in reading.within(window):
            if (place := (account.quota, account.pool)) not in counted:
                counted[place] = list(self._counted(*place))
            for key, name in counted[place]:
                spent[key] += figures.spent.cost if name == COST else figures.spent.hours.get(name, 0)
        return spent

    def _counted(self, leaf: int, pool: str) -> Iterator[tuple[tuple[str, str], str]]:
        """Each budget's resource that use there counts against, and its name without any pool."""
        for quota in self._upwards(leaf):
            for resource in self._budgets[quota].amounts if quota in self._budgets else ():
                name, _, only_on = resource.partition("@")
                if only_on in ("", pool):
                    yield (quota, resource), name

    def _upwards(self, quota: int | None) -> list[str]:
        """A leaf that has been removed stays under the parent that it last had."""
        names: list[str] = []
        while quota in self._parents and self._parents[quota][0] not in names:
            name, quota = self._parents[quota]
            names.append(name)
        return names


def _renewal(per: Period, moment: datetime) -> datetime:
    return datetime.fromtimestamp(per.around(moment.timestamp())[0], UTC)
