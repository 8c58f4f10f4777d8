"""The words in which the engine says why a job waits or is refused."""

import math
from dataclasses import dataclass

from fairturn.domain.durations import format_duration
from fairturn.domain.quantities import UNIT, format_quantity
from fairturn.domain.resources import Resources, format_amount, in_order
from fairturn.engine.backlog import Lane
from fairturn.engine.tree import QuotaTree, quota_of, user_of

HAS_ROOM = "There is room for it; it starts in its queue's next turn"
CAN_RECLAIM = "it is inside its guarantee, and reclaims borrowed room in its queue's next turn"
CAN_OUTRANK = "it preempts jobs of a lower priority in its queue's next turn"
CAN_SHRINK = "elastic jobs shrink for it in its queue's next turn"
AWAITS_SHRINKING = "room is held for it, and it starts once elastic jobs have shrunk"
GUARANTEE_IN_USE = "Its guarantee is still in use"
PAUSED = "Its queue is paused"
CANNOT_BORROW = "a job that is not preemptible cannot borrow"


@dataclass(frozen=True, slots=True)
class Shortage:
    quota: str
    resource: str
    request: int
    limit: int
    used: int
    held: int = 0
    """The part of `used` that is kept for jobs which have not started."""

    @property
    def missing(self) -> int:
        return self.used + self.request - self.limit


def never_fits(tree: QuotaTree, lane: Lane) -> str | None:
    """Why its jobs could not start even in an empty tree, or None if they could."""
    leaf, demand = lane.quota, lane.demand
    if not tree.is_leaf(leaf):
        return f"Can never start: {leaf} is not a leaf of the quota tree"
    for quota in tree.accounts(leaf, lane.user):
        limits = tree.limits[quota]
        if over := [name for name, amount in demand.items() if amount > limits.get(name, amount)]:
            name = in_order(over)[0]
            return above_max(tree, leaf, quota, name, demand[name])
    return None if lane.preemptible else _never_inside_guarantee(tree, leaf, demand)


def above_max(tree: QuotaTree, leaf: str, quota: str, resource: str, request: int) -> str:
    asked = f"request {format_amount(resource, request)}, {_max(tree, quota, resource, tree.limits[quota][resource])}"
    return f"Can never fit quota({resource}) {in_account(tree, leaf, quota)}: {asked}"


def _never_inside_guarantee(tree: QuotaTree, leaf: str, demand: Resources) -> str | None:
    if not tree.governs(demand) and not tree.guarantees_pools(leaf):
        return f"Can never start: quota {tree.path(leaf)} guarantees nothing that it asks for, and {CANNOT_BORROW}"
    for name in in_order(tree.governed & demand.keys()):
        least = tree.nodes[leaf].min.get(name, 0)
        if demand[name] > least:
            asked = f"request {format_amount(name, demand[name])}, min {format_amount(name, least)}"
            return f"Can never fit guarantee({name}) in quota {tree.path(leaf)}: {asked}; {CANNOT_BORROW}"
    return None


def insufficient_quota(tree: QuotaTree, leaf: str, shortages: list[Shortage]) -> str:
    lowest = {shortage.resource: shortage for shortage in shortages if shortage.quota == shortages[0].quota}
    shortage = lowest[in_order(lowest)[0]]
    figures = _figures(shortage, _max(tree, shortage.quota, shortage.resource, shortage.limit))
    return f"Insufficient quota({shortage.resource}) {in_account(tree, leaf, shortage.quota)}: {figures}"


def insufficient_guarantee(tree: QuotaTree, shortage: Shortage) -> str:
    figures = _figures(shortage, f"min {format_amount(shortage.resource, shortage.limit)}")
    return (
        f"Insufficient guarantee({shortage.resource}) in quota {tree.path(shortage.quota)}: {figures}; {CANNOT_BORROW}"
    )


def holding_room(stopping: int) -> str:
    return f"room is held for it, and it starts once {stopping} {'job has' if stopping == 1 else 'jobs have'} stopped"


def borrowers_too_young(seconds: float) -> str:
    return f"it can reclaim borrowed room in {about(seconds)}, when the borrowers have had their minimum runtime"


def juniors_too_young(seconds: float) -> str:
    return f"it can preempt jobs of a lower priority in {about(seconds)}, when they have had their minimum runtime"


def blocked(policy: str, priority: int) -> str:
    return f"Behind an earlier job of priority {priority} that cannot start yet; the queue's policy is {policy}"


def backing_off(cause: str, seconds: float, recycles: int, most: int) -> str:
    return f"{cause}; it is tried again in {about(seconds)} (recycle {recycles} of {most})"


def about(seconds: float) -> str:
    return format_duration(math.ceil(seconds))


def in_account(tree: QuotaTree, leaf: str, account: str) -> str:
    quota, user = quota_of(account), user_of(account)
    whose = "" if user is None else f"for user {user} " if user else "for its user "
    return f"{whose}in {'quota' if quota == leaf else 'parent quota'} {tree.path(quota)}"


def _max(tree: QuotaTree, account: str, resource: str, limit: int) -> str:
    if user_of(account) is not None:
        return f"max {format_amount(resource, limit)}"
    oversold = "" if tree.oversell == 1 else f" (with oversell {format_quantity(int(tree.oversell * UNIT))})"
    return f"max {format_amount(resource, limit)}{oversold}"


def _figures(shortage: Shortage, limit: str) -> str:
    request, used, held = (
        format_amount(shortage.resource, n) for n in (shortage.request, shortage.used, shortage.held)
    )
    kept = f" ({held} of it held for jobs about to start)" if shortage.held else ""
    return f"request {request}, {limit}, used {used}{kept}"


def at_its_cap(sweep: int, most: int) -> str:
    return f"Waiting for another job of sweep {sweep} to end: at most {most:,} may run at once"
