"""Where each group of an attempt is to go, in Kubernetes' terms."""

from collections.abc import Mapping
from dataclasses import replace

from apps.jobs.models import Allocation, Attempt
from apps.pools.models import Node, Pool
from fairturn.backends.base import Destination
from fairturn.domain.jobspec import Group
from fairturn.domain.nodefilters import HOSTNAME, Labels, both, has_labels, requiring
from fairturn.domain.resources import is_accelerator, part_of_gpu
from fairturn.domain.site.model import PoolRules
from fairturn.engine.cluster import model_terms, pool_terms


def destinations_of(attempt: Attempt, pools: tuple[PoolRules, ...]) -> dict[str, Destination]:
    rows = list(attempt.allocations.filter(until=None).exclude(pool=""))
    planned = Node.objects.filter(name__in={node for row in rows for node in row.nodes})
    labels = dict(planned.values_list("name", "labels"))
    groups = {group.name: group for group in attempt.job.spec.groups}
    destinations = {}
    for row in rows:
        # Its pool may have been removed since the pass.
        pool = next((each for each in pools if each.name == row.pool), None) or Pool.objects.get(name=row.pool).rules
        group = groups.get(row.group) or Group(row.group, 1, {})
        real = {name: labels[name] for name in row.nodes if name in labels}
        destination = Destination(
            both(pool_terms(pool, pools), model_terms(pool, group.gpu_models)),
            pool.tolerations,
            sorted(each[HOSTNAME] for each in real.values() if HOSTNAME in each),
            _slice(row, pool) if part_of_gpu(group.resources) else "",
        )
        destinations[row.group] = _together(destination, group, real, pool) if group.same else destination
    return destinations


def _slice(row: Allocation, pool: PoolRules) -> str:
    """The pool's slices, too, may have changed since the pass."""
    taken = [name for name in row.needs if name in pool.gpu_slices]
    return next(iter(taken or [name for name in row.needs if is_accelerator(name) and name not in row.each]), "")


def _together(destination: Destination, group: Group, real: Mapping[str, Labels], pool: PoolRules) -> Destination:
    if value := next((each[group.same] for each in real.values() if group.same in each), None):
        return replace(destination, terms=both(destination.terms, [requiring({group.same: value})]))
    terms = destination.terms
    if group.same == HOSTNAME and group.replicas > 1 and not pool.serverless:
        # No node has room for them all, and the first pod would take one that has room for it alone.
        present = (each for each in Node.objects.values_list("labels", flat=True) if has_labels(each, pool.selector))
        if hosts := sorted(each[HOSTNAME] for each in present if HOSTNAME in each):
            terms = both(terms, [[{"key": HOSTNAME, "operator": "NotIn", "values": hosts}]])
    return replace(destination, terms=terms, same=group.same)
