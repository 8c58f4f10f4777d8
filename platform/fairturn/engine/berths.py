"""Nodes yet to be added to a pool that has instance types.

A berth is room for one more node, such as `gpu+3`. The first pods planned there choose its type, and are counted on
`gpu+3+g5.xlarge`. The berth itself counts those pods and adds up their type's code, so that its room says whether it
is vacant and, if not, which type it has. No berth has two, and so no plan counts on more than `max_nodes`.
"""

import zlib
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import PODS, Resources, count_in, largest, times, total
from fairturn.domain.site.model import InstanceType
from fairturn.engine.slots import AMPLE, Room, Slot, on_node

FUTURE = "+"
"""In the name of a node that does not exist yet, and of no real one."""

_CODES = "instance type"


def typed(berth: str, type_name: str) -> str:
    return f"{berth}{FUTURE}{type_name}"


def berth_and_type(node: str) -> tuple[str, str] | None:
    parts = node.split(FUTURE, 2)
    return (FUTURE.join(parts[:2]), parts[2]) if len(parts) == 3 else None


def berth_of(node: str) -> str:
    """Its own name, if it is in none."""
    return (berth_and_type(node) or (node,))[0]


def marks(node: str, pods: int) -> dict[Slot, int]:
    """What pods on that node add to its berth, if it is in one."""
    if (found := berth_and_type(node)) is None:
        return {}
    return {on_node(found[0], PODS): pods * UNIT, on_node(found[0], _CODES): pods * _code(found[1])}


def occupancy(berth: str, room: Room) -> int:
    """Its pods, in thousandths."""
    return AMPLE - int(room(on_node(berth, PODS)))


class Menu:
    """The types that a berth may take, cheapest first."""

    def __init__(self, types: Iterable[InstanceType]) -> None:
        self.types = sorted(types, key=lambda each: each.price)
        self.by_name = {each.name: each for each in self.types}
        self._worthwhile: dict[frozenset[tuple[str, int]], list[tuple[InstanceType, int]]] = {}

    @cached_property
    def largest(self) -> Resources:
        return largest(each.size for each in self._sizes)

    @property
    def berth_size(self) -> Resources:
        return {**self.largest, PODS: AMPLE, _CODES: AMPLE}

    def present(self, berth: str, room: Room) -> InstanceType | None:
        """The type of an occupied berth, if it is on this menu and the berth is kept for nobody."""
        pods, codes = occupancy(berth, room) // UNIT, AMPLE - int(room(on_node(berth, _CODES)))
        return self._by_code.get(codes // pods) if pods > 0 and not codes % pods else None

    def most(self, needs: Resources) -> int:
        """How many such pods the roomiest type takes."""
        return fitting[-1][1] if (fitting := self._fitting(needs)) else 0

    def choose(
        self, needs: Resources, count: int, berths: int, beside: Resources | None = None
    ) -> tuple[InstanceType, int] | None:
        """The type whose nodes take all the pods for least, and how many each takes; else the one that takes most.

        With `beside`, those nodes must have that much left over.
        """
        fitting = _per_node(self._sizes, needs) if beside else self._fitting(needs)
        wanted, enough = total([times(needs, count), beside]) if beside else {}, []
        for index, (each, pods) in enumerate(fitting):
            nodes = -(-count // pods)
            if nodes <= berths and all(nodes * each.size.get(name, 0) >= wanted[name] for name in wanted):
                enough.append((nodes * each.price, nodes, index))
        return fitting[min(enough)[2]] if enough else max(fitting, key=lambda each: each[1], default=None)

    def _fitting(self, needs: Resources) -> list[tuple[InstanceType, int]]:
        """Only those that take more pods than any cheaper one."""
        key = frozenset(needs.items())
        if key not in self._worthwhile:
            found = self._worthwhile[key] = []
            for each, pods in _per_node(self._sizes, needs):
                if not found or pods > found[-1][1]:
                    found.append((each, pods))
        return self._worthwhile[key]

    @cached_property
    def _sizes(self) -> list[InstanceType]:
        """The cheapest type of each size."""
        cheapest: dict[frozenset[tuple[str, int]], InstanceType] = {}
        for each in self.types:
            cheapest.setdefault(frozenset(each.size.items()), each)
        return list(cheapest.values())

    @cached_property
    def _by_code(self) -> dict[int, InstanceType]:
        return {_code(each.name): each for each in self.types}


def _per_node(types: Sequence[InstanceType], needs: Resources) -> list[tuple[InstanceType, int]]:
    return [(each, pods) for each in types if (pods := count_in(each.size, needs))]


@lru_cache(maxsize=4096)
def _code(type_name: str) -> int:
    """The same in every process, and whatever else the catalogue holds."""
    return zlib.crc32(type_name.encode()) + 1
