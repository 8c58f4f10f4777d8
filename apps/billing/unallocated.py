"""What each pool's nodes cost beyond what jobs were billed for them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from django.db.models import Q

from apps.billing.amounts import Spent, accrued
from apps.billing.models import PoolSpan
from apps.billing.reading import Reading, joined
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import MACHINES
from fairturn.domain.windows import Window

_CHUNK = 2000


@dataclass(slots=True)
class Unallocated:
    pool: str
    nodes: Spent = field(default_factory=Spent)
    """All that its nodes offered and cost, with their own hours as `machines`."""
    on_record: list[Window] = field(default_factory=list)
    """Jobs count against a pool only while its nodes are."""
    billed: Spent = field(default_factory=Spent)

    @property
    def node_hours(self) -> int:
        return self.nodes.hours.get(MACHINES, 0)

    @property
    def spent(self) -> Spent:
        """Below 0 if pods were billed for nodes that had yet to come, or had gone."""
        offered = {name: hours for name, hours in self.nodes.hours.items() if name != MACHINES}
        hours = {name: hours - self.billed.hours.get(name, 0) for name, hours in offered.items()}
        return Spent(hours, self.nodes.cost - self.billed.cost)


def pools_in(window: Window) -> list[Unallocated]:
    """With nothing billed yet."""
    spans = PoolSpan.objects.filter(Q(until=None) | Q(until__gt=window.start), since__lt=window.end).order_by("id")
    nodes, known = defaultdict[str, Spent](Spent), defaultdict[str, list[Window]](list)
    columns = ("pool", "nodes", "size", "price", "since", "until")
    for pool, count, size, price, since, until in spans.values_list(*columns).iterator(_CHUNK):
        nodes[pool].add(accrued({**size, MACHINES: count * UNIT}, price, since, until, window))
        if (start := max(since, window.start)) < (end := min(until or window.end, window.end)):
            known[pool].append(Window(start, end))
    return [Unallocated(pool, nodes[pool], joined(known[pool])) for pool in sorted(nodes)]


def less_bills(pools: Iterable[Unallocated], reading: Reading) -> list[Unallocated]:
    """The reading has an edge wherever a pool's record begins or ends."""
    found = []
    for pool in pools:
        billed = Spent()
        for part in pool.on_record:
            for account, figures in reading.within(part):
                if account.pool == pool.pool:
                    billed.add(figures.taken)
                    billed.cost += figures.spent.cost
        if pool.node_hours or billed.cost:
            found.append(Unallocated(pool.pool, pool.nodes, pool.on_record, billed))
    return found
