"""Times one pass of the engine on a large, busy cluster. See docs/pools.md for the method.

python benchmarks/planning.py [--nodes 1000] [--runs 7] [--profile CASE]
"""

import argparse
import cProfile
import gc
import pstats
import statistics
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from random import Random

from fairturn.domain.jobspec import HEAD, SUBMITTER, Group, JobSpec
from fairturn.domain.nodefilters import HOSTNAME
from fairturn.domain.quantities import UNIT
from fairturn.domain.rayjob.added import STOCK_SUBMITTER
from fairturn.domain.resources import CPU, GPU, MEMORY, PODS, Resources, nonzero, times
from fairturn.domain.shape import Shape
from fairturn.domain.site.model import InstanceType, PoolRules, QuotaNode
from fairturn.engine.backlog import Lane, MemoryBacklog, WaitingJob
from fairturn.engine.choices import Chooser
from fairturn.engine.cluster import Cluster, Node
from fairturn.engine.keeper import Keeper
from fairturn.engine.placement import Placed
from fairturn.engine.plan import Plan
from fairturn.engine.planner import plan
from fairturn.engine.snapshot import ActiveJob, Snapshot
from fairturn.engine.tree import QuotaTree

NOW = 10_000
ZONE = "topology.kubernetes.io/zone"
TEAMS = [f"team-{n}" for n in range(20)]
GPU_POOLS = ("a100", "h100")


def amounts(cpu: int, memory: int, gpu: int = 0) -> Resources:
    return nonzero({CPU: cpu * UNIT, MEMORY: memory * 2**30 * UNIT, GPU: gpu * UNIT})


SIZES = {"cpu": amounts(64, 256), **dict.fromkeys(GPU_POOLS, amounts(96, 768, 8))}
TYPES = tuple(
    InstanceType(f"c{cpu}-m{ratio}-{n}", amounts(cpu, cpu * ratio), cpu * (40_000 + 3000 * ratio + 500 * n))
    for cpu in (2, 4, 8, 16, 32, 48, 64, 96, 128, 192)
    for ratio in (2, 4, 8)
    for n in range(10)
)


@dataclass(frozen=True)
class Case:
    waiting: list[WaitingJob]
    admitted: int
    claims: int = 0
    is_full: bool = False


class Site:
    """Half its nodes have GPUs. Every job has a head and a submitter on CPU nodes, and one worker on a GPU node."""

    def __init__(self, nodes: int) -> None:
        names = {"cpu": range(nodes // 2), **dict.fromkeys(GPU_POOLS, range(nodes // 4))}
        self.nodes = [
            Node(
                f"{pool}-{n}",
                {**SIZES[pool], PODS: 110 * UNIT},
                {"pool": pool, HOSTNAME: f"{pool}-{n}", ZONE: "abc"[n % 3]},
            )
            for pool, numbers in names.items()
            for n in numbers
        ]
        self.pools = [
            PoolRules("cpu", {"pool": "cpu"}, price=2_000_000, max_nodes=nodes // 2 + 50, instance_types=TYPES),
            *(PoolRules(pool, {"pool": pool}, gpu_model=pool, price=30_000_000) for pool in GPU_POOLS),
        ]
        teams = (QuotaNode(team, {GPU: nodes // 20 * UNIT} if team == TEAMS[0] else {}) for team in TEAMS)
        self.root = QuotaNode("root", max={GPU: 8 * nodes * UNIT}, children=tuple(teams))
        self.full, self.busy = list(self._running(0)), list(self._running(0.2))

    def chooser(self) -> Chooser:
        return Chooser(QuotaTree(self.root), Cluster(self.pools, self.nodes))

    def _running(self, idle: float) -> Iterator[ActiveJob]:
        rng, ids = Random(1), count(1)
        cpu_nodes = [node.name for node in self.nodes if GPU not in node.size]
        for node in (node for node in self.nodes if GPU in node.size):
            for gpus in rng.choice([[1] * 8, [1] * 8, [2, 2, 1, 1, 1, 1], [4, 2, 1, 1]]):
                if rng.random() < idle:
                    continue
                number, worker = next(ids), amounts(8 * gpus, 64 * gpus, gpus)
                host, spec = cpu_nodes[number % len(cpu_nodes)], _spec(Group("w", 1, worker))
                placement = (
                    _placed(HEAD, "cpu", spec.groups[0].resources, host),
                    _placed("w", node.labels["pool"], worker, node.name),
                    replace(_placed(SUBMITTER, "cpu", STOCK_SUBMITTER, host), charged={}),
                )
                since = rng.randrange(NOW)
                yield ActiveJob(
                    number, rng.choice(TEAMS[1:]), spec.demand, since, running_at=since, placement=placement
                )


def _spec(workers: Group) -> JobSpec:
    return JobSpec("", (Group(HEAD, 1, amounts(2, 8)), workers))


def _placed(group: str, pool: str, each: Resources, node: str) -> Placed:
    return Placed(group, pool, times(each, 1), {**each, PODS: UNIT}, {node: 1})


def _waiting(number: int, team: str, workers: Group) -> WaitingJob:
    spec = _spec(workers)
    return WaitingJob(10**6 + number, Lane(number, team, spec.demand, shape=Shape.of(spec)), submitted_at=NOW)


def _shapes(number: int) -> list[WaitingJob]:
    """All unlike. Some name a model, and one in ten must stay in one zone."""
    return [
        _waiting(
            n,
            TEAMS[1 + n % 19],
            Group("w", 1 + n % 4, amounts(4, 16 + n // 4, 1), gpu_models=GPU_POOLS[: n % 3], same=ZONE * (n % 10 == 9)),
        )
        for n in range(number)
    ]


def cases() -> dict[str, Case]:
    owner = [_waiting(0, TEAMS[0], Group("w", 2, amounts(32, 256, 8)))]
    return {
        "nothing fits": Case(_shapes(100), 0, is_full=True),
        "admit 1": Case(_shapes(1), 1),
        "admit 100": Case(_shapes(100), 100),
        "reclaim": Case(owner, 0, claims=1, is_full=True),
    }


def passes(site: Site, name: str) -> dict[str, Callable[[], Plan]]:
    """Each call of this makes new lanes, so that a cold pass finds nothing worked out."""
    case = cases()[name]
    active, backlog = site.full if case.is_full else site.busy, MemoryBacklog(case.waiting)
    # The pass before saw equal jobs in other objects, as it would from the database, and ten fewer.
    keeper, earlier = Keeper(), deepcopy(active[10:])
    keeper.plan(Snapshot(NOW, site.chooser(), MemoryBacklog(cases()[name].waiting), earlier))
    decided = plan(Snapshot(NOW, site.chooser(), MemoryBacklog(cases()[name].waiting), active))
    anew = MemoryBacklog(cases()[name].waiting)
    assert (len(decided.admissions), len(decided.claims)) == (case.admitted, case.claims), name
    return {
        "cold": lambda: plan(Snapshot(NOW, site.chooser(), backlog, active)),
        "kept": lambda: keeper.plan(Snapshot(NOW, site.chooser(), anew, active)),
    }


def milliseconds(run: Callable[[], Plan]) -> float:
    gc.collect()
    began = time.process_time()
    run()
    return (time.process_time() - began) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--profile", choices=list(cases()))
    options = parser.parse_args()
    site = Site(options.nodes)
    if options.profile:
        for run in passes(site, options.profile).values():
            (profile := cProfile.Profile()).runcall(run)
            pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(35)
        return
    print(f"{len(site.nodes):,} nodes; {len(site.full):,} running jobs when full, and otherwise {len(site.busy):,}")
    print(f"CPU time of a pass in ms: median (least-most) of {options.runs}")
    for name in cases():
        runs = [{kind: milliseconds(run) for kind, run in passes(site, name).items()} for _ in range(options.runs)]
        figures = {kind: [each[kind] for each in runs] for kind in runs[0]}
        texts = (f"{kind} {statistics.median(ms):.0f} ({min(ms):.0f}-{max(ms):.0f})" for kind, ms in figures.items())
        print(f"{name:14}", *(f"{text:24}" for text in texts))


if __name__ == "__main__":
    main()
