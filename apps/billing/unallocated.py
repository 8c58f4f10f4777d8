"""What each pool's nodes cost beyond what jobs were billed for them."""

from collections import defaultdict
from dataclasses import dataclass, field

from django.db.models import Q

from apps.billing.amounts import Spent, accrued
from apps.billing.models import PoolSpan
from apps.jobs.models import Allocation
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import MACHINES, times
from fairturn.domain.windows import Window

_CHUNK = 2000


@dataclass(slots=True)
class Unallocated:
    pool: str
    nodes: Spent = field(default_factory=Spent)
    """All that its nodes offered and cost, with their own hours as `machines`."""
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


def unallocated(window: Window) -> list[Unallocated]:
    """Jobs count against a pool only while its nodes are on record."""
    overlaps = (Q(until=None) | Q(until__gt=window.start)) & Q(since__lt=window.end)
    pools: dict[str, Unallocated] = {}
    on_record: dict[str, list[Window]] = defaultdict(list)
    for span in PoolSpan.objects.filter(overlaps).order_by("id").iterator(_CHUNK):
        offered = {**span.size, MACHINES: span.nodes * UNIT}
        pool = pools.setdefault(span.pool, Unallocated(span.pool))
        pool.nodes.add(accrued(offered, span.price, span.since, span.until, window))
        start, end = max(span.since, window.start), min(span.until or window.end, window.end)
        known = on_record[span.pool]
        known.append(Window(known.pop().start if known and known[-1].end == start else start, end))
    rows = Allocation.objects.filter(overlaps, pool__in=pools)
    columns = ("pool", "needs", "replicas", "price", "since", "until")
    for name, needs, replicas, price, since, until in rows.values_list(*columns).iterator(_CHUNK):
        for part in on_record[name]:
            pools[name].billed.add(accrued(times(needs, replicas), price, since, until, part))
    return [pools[name] for name in sorted(pools) if pools[name].node_hours or pools[name].billed.cost]
