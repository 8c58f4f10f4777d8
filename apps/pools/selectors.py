from dataclasses import replace

from django.conf import settings

from apps.pools.models import Listing, Node, Pool, PoolOrder
from apps.quotas.selectors import StoredTree
from fairturn.domain.site import model as site
from fairturn.engine.choices import Chooser
from fairturn.engine.cluster import Cluster

_latest: list[Chooser] = []
"""This process's, which the next compares with the site that it has just read."""


def current_pools() -> tuple[site.PoolRules, ...]:
    return tuple(pool.rules for pool in Pool.objects.filter(archived=False).prefetch_related("quotas"))


def current_catalogue() -> tuple[site.Listing, ...]:
    """Sorted here, since databases collate differently."""
    return tuple(sorted((row.value for row in Listing.objects.all()), key=lambda listing: listing.name))


def current_pool_orders() -> tuple[site.PoolOrder, ...]:
    return tuple(order.rules for order in PoolOrder.objects.all())


def load_chooser(stored: StoredTree, *, hopeful: bool = False) -> Chooser:
    """With `hopeful`, pools are taken to have room until the watcher has first seen the cluster's nodes."""
    pools, nodes = current_pools(), None
    if pools and settings.FAIRTURN_BACKEND == "kubernetes":
        nodes = [row.value for row in Node.objects.order_by("name")]
        if hopeful and not nodes:
            pools, nodes = tuple(replace(pool, node={}) for pool in pools), None
    chooser = Chooser(stored.tree, Cluster(pools, nodes, stored.settings.gang_scheduler))
    for latest in list(_latest):
        chooser.learn_from(latest)
    _latest[:] = [chooser]
    return chooser
