"""Which pools each group of a job may use and in what order, and whether the job could ever be placed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from fairturn.domain.jobspec import HEAD, SUBMITTER, Group
from fairturn.domain.nodefilters import tolerates_all
from fairturn.domain.quantities import UNIT
from fairturn.domain.rayjob.added import STOCK_SUBMITTER, WORKER_INIT
from fairturn.domain.resources import MACHINES, PODS, Resources, is_accelerator, largest, nonzero, times
from fairturn.domain.site.model import GangScheduler, PoolRules
from fairturn.engine import pool_reasons, reasons
from fairturn.engine.backlog import Lane
from fairturn.engine.cluster import Cluster, Node
from fairturn.engine.placement import Option, Placement, Pods, Slot, node_of, place
from fairturn.engine.tree import QuotaTree


@dataclass(frozen=True, slots=True)
class Choices:
    groups: Sequence[Pods] = ()
    guaranteed: Sequence[Pods] = ()
    """The same, kept to the pools on which the job can be inside its guarantee."""
    impossibility: str | None = None


@dataclass(frozen=True, slots=True)
class Needs:
    """What every job of a lane asks of the quota tree, wherever it is placed."""

    lane: Lane
    impossibility: str | None
    charges: dict[Slot, int]
    limited: Sequence[tuple[Slot, int]]
    """Where there is a limit, the most that others may hold for it to fit."""
    guarantors: Sequence[tuple[str, Sequence[tuple[Slot, int]]]]
    """The same for each guarantee that it could be inside, lowest first."""


class _Resort(IntEnum):
    NONE = 0
    GPU_POOL = 1
    """For a group with no GPUs that did not name it."""
    SPOT_AGAIN = 2
    """For a job that spot nodes have failed."""


class Chooser:
    """Works out the choices of each shape once."""

    def __init__(self, tree: QuotaTree, cluster: Cluster) -> None:
        self.tree, self.cluster = tree, cluster
        self._known: dict[tuple[tuple[str, ...], str, bool], Choices] = {}
        self._needs: dict[int, Needs] = {}

    def impossibility(self, lane: Lane) -> str | None:
        """Why the job could not start even on an empty site, or None if it could."""
        return self.needs(lane).impossibility

    def needs(self, lane: Lane) -> Needs:
        known = self._needs.get(lane.id)
        if known is None or known.lane is not lane:
            known = self._needs[lane.id] = self._work_out_needs(lane)
        return known

    def choices(self, lane: Lane) -> Choices:
        if not self.cluster.pools:
            return _ANYWHERE if lane.preemptible or self.tree.governs(lane.demand) else self._work_out(lane)
        key = (self.tree.accounts(lane.quota, lane.user), lane.shape.key, lane.preemptible)
        if key not in self._known:
            self._known[key] = self._work_out(lane)
        return self._known[key]

    def still_allows(self, lane: Lane, placement: Placement) -> bool:
        """Whether a placement that was made under an earlier configuration could be made under this one."""
        options = {(pods.group, option.pool) for pods in self.choices(lane).groups for option in pods.options}
        chosen = {(placed.group, placed.pool) for placed in placement}
        return chosen <= options and {group for group, _ in chosen} == {group for group, _ in options}

    def _work_out_needs(self, lane: Lane) -> Needs:
        tree, demand = self.tree, lane.demand
        charges = {(each, name): demand[name] for each in tree.accounts(lane.quota, lane.user) for name in demand}
        limited = [
            ((account, name), tree.limits[account][name] - amount)
            for (account, name), amount in charges.items()
            if name in tree.limits[account]
        ]
        governed = tree.governed & demand.keys()
        guarantors = [
            (quota, [((quota, name), tree.guarantees[quota].get(name, 0) - demand[name]) for name in governed])
            for quota in tree.guarantors.get(lane.quota, ())[: None if lane.preemptible else 1]
            if governed or tree.guarantees_pools(quota)
        ]
        impossibility = reasons.never_fits(tree, lane) or self.choices(lane).impossibility
        return Needs(lane, impossibility, charges, limited, guarantors)

    def _work_out(self, lane: Lane) -> Choices:
        groups = []
        for group, pods in self._pods(lane) if self.cluster.pools else ():
            bars = {pool.name: self._bar(lane, group, pool) for pool in self._in_order(group)}
            if all(bars.values()):
                return Choices(impossibility=pool_reasons.no_pool(group, bars, self.cluster.pools))
            options = [self._option(lane, group, pods, name) for name, bar in bars.items() if not bar]
            fits = [place([replace(pods, options=[option])], self._capacity) for option in options]
            viable = [option for option, fit in zip(options, fits, strict=True) if fit.placement is not None]
            if not viable:
                lacks = [lack for fit in fits for lack in fit.lacks]
                return Choices(impossibility=pool_reasons.never_placed(self.tree, lane.quota, lacks))
            groups.append((group, replace(pods, options=viable)))
        # A last resort is let in only if the job could never run without it.
        impossibility = None
        for resort in _Resort:
            choice = [self._down_to(resort, lane, *each) for each in groups]
            if (fit := place(choice, self._capacity)).placement is None:
                impossibility = pool_reasons.never_placed(self.tree, lane.quota, fit.lacks)
            elif (guaranteed := self._inside_guarantee(lane, choice)) is not None or lane.preemptible:
                return Choices(choice, guaranteed or choice)
            else:
                impossibility = pool_reasons.never_guaranteed(self.tree, lane.quota)
        return Choices(impossibility=impossibility)

    def _inside_guarantee(self, lane: Lane, groups: Sequence[Pods]) -> Sequence[Pods] | None:
        """If only pools are guaranteed, one group must keep to them. None if the job could never be inside."""
        least = self.tree.nodes[lane.quota].min if self.tree.is_leaf(lane.quota) else {}

        def room(slot: Slot) -> float:
            is_governed = slot[0] == lane.quota and slot[1] in self.tree.governed
            return min(self._capacity(slot), least.get(slot[1], 0)) if is_governed else self._capacity(slot)

        def anchored(anchor: Pods) -> list[Pods]:
            options = [option for option in anchor.options if any(least.get(name) for _, name in option.quota)]
            return [replace(pods, options=options) if pods is anchor else pods for pods in groups]

        if self.tree.governs(lane.demand):
            return groups if lane.preemptible or place(groups, room).placement is not None else None
        ways = (way for way in map(anchored, groups) if all(pods.options for pods in way))
        return next((way for way in ways if place(way, room).placement is not None), None)

    def _pods(self, lane: Lane) -> list[tuple[Group, Pods]]:
        found = []
        for group in lane.shape.groups:
            floor = WORKER_INIT if group.is_worker and self.cluster.is_kubernetes else {}
            charged = times({**group.resources, MACHINES: UNIT * group.is_ray_node}, group.replicas)
            found.append((group, _unplaced(group, nonzero(charged), largest([group.resources, floor]))))
        has_submitter = self.cluster.is_kubernetes and self.cluster.gang_scheduler is not GangScheduler.KAI
        if lane.shape.has_stock_submitter and has_submitter:
            head = next((group for group in lane.shape.groups if group.name == HEAD), Group(HEAD, 1, {}))
            submitter = replace(head, name=SUBMITTER, resources=STOCK_SUBMITTER, is_ray_node=False, gpu_models=())
            found.append((submitter, _unplaced(submitter, {}, STOCK_SUBMITTER)))
        return found

    def _in_order(self, group: Group) -> list[PoolRules]:
        pools = self.cluster.pools
        if group.pools:
            return [pools[name] for name in group.pools if name in pools]
        # Serverless capacity with no price is not free; it is where jobs go last.
        return sorted(
            pools.values(), key=lambda pool: (pool.serverless and not pool.price, pool.price, pool.serverless)
        )

    def _bar(self, lane: Lane, group: Group, pool: PoolRules) -> str | None:
        """What rules the pool out, however much room it has."""
        shape = lane.shape
        in_a_gang = self.cluster.gang_scheduler is not GangScheduler.NONE if shape.gang is None else shape.gang
        if not pool.is_open_to(self.tree.upwards(lane.quota)):
            return pool_reasons.closed_to(lane.quota)
        if group.gpu_models and pool.gpu_model.casefold() not in map(str.casefold, group.gpu_models):
            return pool_reasons.other_model(pool.gpu_model, group.gpu_models)
        if pool.spot and not (shape.spot and group.is_worker):
            return pool_reasons.SPOT_ONLY
        if pool.serverless and in_a_gang:
            return pool_reasons.NO_GANGS
        if pool.name not in self.cluster.by_pool:
            unseen = Node("", {}, pool.selector, knows_labels=False)
            return None if self.cluster.allows(group.node_terms, unseen) else pool_reasons.NOT_SELECTED
        return None

    def _option(self, lane: Lane, group: Group, pods: Pods, pool: str) -> Option:
        tolerations = (*group.tolerations, *self.cluster.pools[pool].tolerations)
        nodes = self.cluster.by_pool.get(pool)
        if nodes is not None:
            selected = (node for node in nodes if self.cluster.allows(group.node_terms, node))
            nodes = [node for node in selected if tolerates_all(tolerations, node.taints)]
        charged = self.tree.on_pool(pods.charged, pool)
        quota = {
            (above, name): charged[name] for above in self.tree.accounts(lane.quota, lane.user) for name in charged
        }
        return Option(pool, nodes, quota)

    def _down_to(self, resort: _Resort, lane: Lane, group: Group, pods: Pods) -> Pods:
        """Its options as far down as that, or further if it has none there."""
        shuns_gpus = not group.pools and not group.gpu_models and not any(map(is_accelerator, pods.needs))

        def rank(option: Option) -> _Resort:
            if lane.shape.avoids_spot and self.cluster.pools[option.pool].spot:
                return _Resort.SPOT_AGAIN
            return _Resort.GPU_POOL if shuns_gpus and option.pool in self.cluster.gpu_pools else _Resort.NONE

        options = sorted(pods.options, key=rank)
        return replace(pods, options=[option for option in options if rank(option) <= max(resort, rank(options[0]))])

    def _capacity(self, slot: Slot) -> float:
        """On an empty site. A node that is cordoned or down may come back, and other workloads may leave."""
        if node := node_of(slot):
            return self.cluster.nodes[node].size.get(slot[1], 0)
        return self.tree.limits[slot[0]].get(slot[1], math.inf)


_ANYWHERE = Choices()


def _unplaced(group: Group, charged: Resources, needs: Resources) -> Pods:
    return Pods(group.name, group.replicas, charged, {**nonzero(needs), PODS: UNIT}, ())
