"""What pods cost: their part of their nodes' price."""

from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import CPU, MACHINES, MEMORY, Resources, is_accelerator
from fairturn.domain.site.model import PoolRules
from fairturn.engine.cluster import AMPLE, Cluster, Node
from fairturn.engine.placement import Placed

# About what clouds charge: a CPU costs as much as 8 GiB, and a GPU as much as 30 CPUs.
_CPU = 8 * 2**30
_WORTH = {CPU: _CPU, MEMORY: 1}
_ACCELERATOR = 30 * _CPU


def node_price(node: Node, pool: PoolRules) -> int:
    """For an hour, in millionths: that of its instance type, or else the pool's."""
    name = node.labels.get("node.kubernetes.io/instance-type")
    return next((each.price for each in pool.instance_types if each.name == name), pool.price)


def hourly_price(placed: Placed, cluster: Cluster) -> int:
    """In millionths. The pods on a node never pay more than its price together."""
    pool = cluster.pools.get(placed.pool)
    if pool is None or not pool.price:
        return 0
    if placed.nodes:
        sizes = ((cluster.nodes[node].size if node in cluster.nodes else pool.node) for node in placed.nodes)
        nodes = sum(_part(placed.needs, size) * pods for size, pods in zip(sizes, placed.nodes.values(), strict=True))
    else:
        nodes = _part(placed.needs, pool.node) * max(1, placed.charged.get(MACHINES, 0) // UNIT)
    return round(pool.price * nodes)


def _part(needs: Resources, size: Resources) -> float:
    """Where a node's size is not known, as in a serverless pool, each pod is a node."""
    worths = {
        name: _ACCELERATOR if is_accelerator(name) else _WORTH.get(name, 0) for name in size if size[name] < AMPLE
    }
    whole = sum(size[name] * worth for name, worth in worths.items())
    return sum(needs.get(name, 0) * worth for name, worth in worths.items()) / whole if whole else 1
