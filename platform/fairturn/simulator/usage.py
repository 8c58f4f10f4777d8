"""What each team held and was guaranteed, over the time of a simulation."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fairturn.domain.resources import COUNTS, JOBS, Resources, in_order, nonzero, on_pool, total
from fairturn.domain.site.model import QuotaNode
from fairturn.domain.states import Outcome
from fairturn.engine.tree import QuotaTree
from fairturn.simulator.simulation import SimulatedAttempt, Simulation
from fairturn.simulator.waits import last_moment


@dataclass(slots=True)
class Series:
    """An amount that changes in steps, from 0."""

    changes: dict[float, int] = field(default_factory=lambda: defaultdict(int))

    def add(self, amount: int, since: float, until: float | None) -> None:
        self.changes[since] += amount
        if until is not None:
            self.changes[until] -= amount

    def spans(self, end: float) -> Iterator[tuple[float, float, int]]:
        """From when, until when, and how much."""
        moments = sorted(moment for moment in self.changes if moment <= end)
        amounts = itertools.accumulate(self.changes[moment] for moment in moments)
        return zip(moments, [*moments[1:], end], amounts, strict=False)


@dataclass(slots=True)
class Use:
    """Of one resource."""

    held: Series = field(default_factory=Series)
    guarantee: Series = field(default_factory=Series)
    lost: float = 0
    """Amount times seconds, in attempts that were preempted."""


class Usage:
    def __init__(self, simulation: Simulation) -> None:
        scenario = simulation.scenario
        self.end = last_moment(simulation)
        changes = sorted(scenario.tree_changes, key=lambda change: change.at)
        trees = [(0.0, scenario.site.tree), *((change.at, change.tree) for change in changes if change.at <= self.end)]
        leaves = [leaf.name for _, tree in trees for leaf in tree.leaves()]
        self.teams: dict[str, dict[str, Use]] = {
            leaf: defaultdict(Use) for leaf in dict.fromkeys([*leaves, *(job.quota for job in scenario.jobs)])
        }
        self.total: dict[str, Use] = defaultdict(Use)
        # Like jobs share their groups, and working out a demand is slow.
        specs = {id(job.spec.groups): job.spec for job in scenario.jobs}
        demands = {key: spec.demand for key, spec in specs.items()}
        self.resources = _resources_that_matter([tree for _, tree in trees], total(demands.values()))
        for (since, tree), until in zip(trees, [*(at for at, _ in trees[1:]), None], strict=True):
            self._add_guarantees(tree, since, until)
        for job in simulation.jobs.values():
            for attempt in job.attempts:
                self._add_attempt(self.teams[job.script.quota], demands[id(job.script.spec.groups)], attempt)

    def _add_guarantees(self, tree: QuotaNode, since: float, until: float | None) -> None:
        owners = [(self.teams[leaf.name], leaf.min) for leaf in tree.leaves()]
        for uses, guarantee in [*owners, (self.total, QuotaTree(tree).guarantees[tree.name])]:
            for name in self.resources:
                if guarantee.get(name):
                    uses[name].guarantee.add(guarantee[name], since, until)

    def _add_attempt(self, team: Mapping[str, Use], demand: Resources, attempt: SimulatedAttempt) -> None:
        held = demand
        if attempt.placement:
            held = Counter(demand)
            for placed in attempt.placement:
                held.update({on_pool(name, placed.pool): amount for name, amount in placed.charged.items()})
        is_lost = attempt.ending is not None and attempt.ending.outcome is Outcome.PREEMPTED and not attempt.stuck
        for name in self.resources:
            if amount := held.get(name):
                for use in (team[name], self.total[name]):
                    use.held.add(amount, attempt.start, attempt.end)
                    if is_lost:
                        use.lost += amount * ((self.end if attempt.end is None else attempt.end) - attempt.start)


def _resources_that_matter(trees: list[QuotaNode], asked: Resources) -> list[str]:
    """Those that jobs ask for and the tree speaks of; failing that, all that they ask for."""
    nodes = [node for tree in trees for node in tree.by_name().values()]
    named = {name for node in nodes for name in (*nonzero(node.min), *node.max, *node.per_user)}
    named |= {name for node in nodes if node.budget for name in node.budget.amounts}
    shared = {name for name in named if name.partition("@")[0] in asked}
    return in_order(shared | (set() if shared - COUNTS else asked.keys() - COUNTS)) or [JOBS]
