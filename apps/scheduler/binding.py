"""Counting a group's pods on the nodes that they are bound to. Until then, each counts on its planned node."""

import itertools
from collections import Counter
from collections.abc import Callable, Sequence

from apps.jobs.models import Allocation
from fairturn.backends.base import Bound


def record_binding(rows: Sequence[Allocation], bound: Bound, pool_of: Callable[[str], str]) -> bool:
    """For the rows of one group. True if anything changed."""
    rows, changed = sorted(rows, key=lambda row: (row.shrinking, row.extra)), False
    for row, nodes in zip(rows, _nodes_by_row(rows, Counter(bound.nodes)), strict=True):
        values = {"nodes": dict(nodes), "needs": bound.needs, "pool": row.pool or pool_of(next(iter(bound.nodes)))}
        if any(getattr(row, name) != value for name, value in values.items()):
            changed |= bool(Allocation.objects.filter(pk=row.pk, until=None).update(**values))
    return changed


def _nodes_by_row(rows: Sequence[Allocation], pods: Counter[str]) -> list[Counter[str]]:
    """Pods fill the rows that stay in order, so the minimum has real pods, and the newest extras have none."""
    unfilled: Counter[str] = Counter()
    for row in rows:
        if not row.shrinking:
            unfilled.update(row.nodes)
    # On a node where others of its group stay, a pod is taken for the one that must go only if it is one too many.
    leaving = []
    for row in (row for row in rows if row.shrinking):
        leaving.append(Counter(row.nodes))
        pods -= (pods - unfilled) & leaving[-1]
    staying, unfilled = [], unfilled - pods
    for row in rows[: len(rows) - len(leaving)]:
        own = Counter(row.nodes) & pods
        own += _first(pods - own, row.replicas - own.total())
        pods -= own
        planned = _first(Counter(row.nodes) & unfilled, row.replicas - own.total())
        planned += _first(unfilled - planned, row.replicas - own.total() - planned.total())
        unfilled -= planned
        staying.append(own + planned)
    found = [*staying, *leaving]
    found[0] += pods  # a replacement may be bound while the pod before it is still there
    return found


def _first(nodes: Counter[str], count: int) -> Counter[str]:
    return Counter(itertools.islice(nodes.elements(), max(0, count)))
