"""The jobs that may be preempted, and which of them gives way first."""

import bisect
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Set
from functools import cached_property

from fairturn.domain.resources import COUNTS
from fairturn.engine.backlog import Lane
from fairturn.engine.ledger import Ledger
from fairturn.engine.placement import Slot, node_of
from fairturn.engine.snapshot import ActiveJob, Snapshot


class Borrowers:
    """Kept in order through a pass. `freed` is what the victims chosen so far would give back."""

    def __init__(self, snapshot: Snapshot, ledger: Ledger) -> None:
        self._snapshot, self._ledger, self._tree = snapshot, ledger, snapshot.tree
        self._newcomers: list[ActiveJob] = list(ledger.active.values())
        self._by_leaf: dict[str, list[ActiveJob]] = {}

    def add(self, job: ActiveJob) -> None:
        self._newcomers.append(job)

    def remove(self, victim: ActiveJob) -> None:
        self._by_leaf[victim.quota].remove(victim)

    def victims(
        self, lane: Lane, lacking: Set[Slot], chosen: Container[int], freed: Counter[Slot]
    ) -> Iterator[ActiveJob]:
        """In order, those that hold something which a job of this lane lacks.

        The caller updates its arguments as it goes. Less is lacking and more is freed each time, so a job that was
        passed over once need not be looked at again.
        """
        self._sort_in_newcomers()
        lacks_nodes = any(map(node_of, lacking))
        places = {
            leaf: 0
            for leaf in self._by_leaf
            if leaf != lane.quota and (lacks_nodes or any(quota in self._tree.upwards(leaf) for quota, _ in lacking))
        }
        while True:
            for leaf, start in list(places.items()):
                jobs, is_exposed = self._by_leaf[leaf], self._exposure(leaf, lane, freed)
                useful = (
                    index
                    for index in range(start, len(jobs))
                    if jobs[index].id not in chosen
                    and not self._ledger.footprints[jobs[index].id].keys().isdisjoint(lacking)
                    and is_exposed(jobs[index])
                )
                if (place := next(useful, None)) is None:
                    del places[leaf]
                else:
                    places[leaf] = place
            if not places:
                return
            yield min(
                (self._by_leaf[leaf][place] for leaf, place in places.items()), key=lambda job: self._rank(job, freed)
            )

    def reclaimable(self, lane: Lane) -> Counter[Slot]:
        """The most that a job of this lane could get back, anywhere."""
        self._sort_in_newcomers()
        most: Counter[Slot] = Counter()
        for leaf in self._by_leaf.keys() - {lane.quota}:
            for job in filter(self._exposure(leaf, lane, Counter()), self._by_leaf[leaf]):
                most.update(self._ledger.footprints[job.id])
        return most

    def _exposure(self, leaf: str, lane: Lane, freed: Counter[Slot]) -> Callable[[ActiveJob], bool]:
        """Whether a job of that leaf is outside the guarantees that would shield it from this lane."""
        shared = self._tree.upwards(lane.quota)
        over = [self._excess(quota, freed).keys() for quota in self._tree.upwards(leaf) if quota not in shared]
        return lambda job: not self._tree.governs(job.holds) or all(not names.isdisjoint(job.holds) for names in over)

    def _sort_in_newcomers(self) -> None:
        """Put off until a victim is wanted, which in most passes is never."""
        for job in filter(self._may_be_chosen, self._newcomers):
            bisect.insort(self._by_leaf.setdefault(job.quota, []), job, key=self._cost)
        self._newcomers.clear()

    def _may_be_chosen(self, job: ActiveJob) -> bool:
        return (
            job.preemptible
            and not job.stopping
            and job.started_at + self._snapshot.settings.min_runtime <= max(self._snapshot.now, job.started_at)
            and not self._tree.honours(job.quota, job.guarantee)
        )

    def _excess(self, quota: str, freed: Counter[Slot]) -> dict[str, int]:
        """How far the quota is over its guarantee, in each governed resource where it is."""
        guarantee = self._tree.guarantees.get(quota, {})
        excess = {
            name: self._ledger.settled((quota, name)) - freed[quota, name] - guarantee.get(name, 0)
            for name in self._tree.governed
        }
        return {name: amount for name, amount in excess.items() if amount > 0}

    def _rank(self, job: ActiveJob, freed: Counter[Slot]) -> tuple[float, ...]:
        return self._snapshot.rules(job.quota).priority, -self._share(self._excess(job.quota, freed)), *self._cost(job)

    def _cost(self, job: ActiveJob) -> tuple[float, ...]:
        size = self._share(job.holds)
        return job.priority, size * (self._snapshot.now - (job.checkpointed_at or job.started_at)), size, -job.id

    def _share(self, amounts: Mapping[str, int]) -> float:
        """The dominant share of the root's max; of what is in use, if the root caps none of these resources."""
        root = self._tree.root
        names = [name for name in amounts if name not in COUNTS]
        if capped := [name for name in names if root.max.get(name)]:
            return max(amounts[name] / root.max[name] for name in capped)
        return max((amounts[name] / (self._in_use[root.name, name] or 1) for name in names), default=0)

    @cached_property
    def _in_use(self) -> Counter[Slot]:
        """Fixed when first needed, so that the order does not shift during the pass."""
        return self._ledger.charged.copy()
