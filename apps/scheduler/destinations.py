"""Where each group of an attempt is to go, in Kubernetes' terms."""

from apps.jobs.models import Attempt
from apps.pools.models import Node, Pool
from fairturn.backends.base import Destination
from fairturn.domain.nodefilters import HOSTNAME
from fairturn.domain.site.model import PoolRules
from fairturn.engine.cluster import pool_terms


def destinations_of(attempt: Attempt, pools: tuple[PoolRules, ...]) -> dict[str, Destination]:
    rows = list(attempt.allocations.exclude(pool=""))
    planned = Node.objects.filter(name__in={node for row in rows for node in row.nodes})
    hosts = {name: labels.get(HOSTNAME) for name, labels in planned.values_list("name", "labels")}
    destinations = {}
    for row in rows:
        # Its pool may have been removed since the pass.
        pool = next((each for each in pools if each.name == row.pool), None) or Pool.objects.get(name=row.pool).rules
        preferred = sorted(filter(None, map(hosts.get, row.nodes)))
        destinations[row.group] = Destination(pool_terms(pool, pools), pool.tolerations, preferred)
    return destinations
