"""Labels, instance types and prices, which scenarios cannot state."""

from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings

from fairturn.domain.jobspec import Group, JobSpec
from fairturn.domain.nodefilters import GPU_MODEL, INSTANCE_TYPE, requiring
from fairturn.domain.resources import GPU, is_accelerator
from fairturn.domain.shape import Shape
from fairturn.domain.site.model import InstanceType, PoolRules, QuotaNode
from fairturn.domain.states import State
from fairturn.engine import pool_reasons
from fairturn.engine.backlog import Lane, MemoryBacklog, WaitingJob
from fairturn.engine.berths import berth_and_type
from fairturn.engine.choices import Chooser
from fairturn.engine.cluster import Cluster, Node
from fairturn.engine.ledger import Ledger
from fairturn.engine.placement import Placed, from_stored, to_stored
from fairturn.engine.planner import plan
from fairturn.engine.pricing import hourly_price, node_price
from fairturn.engine.snapshot import ActiveJob, Snapshot
from fairturn.engine.tree import QuotaTree
from fairturn.engine.usage import capacity
from support.random_scenarios import played, randoms, with_pools


def units(**amounts):
    return {GPU if name == "gpu" else name: round(amount * 1000) for name, amount in amounts.items()}


TYPES = (
    InstanceType("arm", units(cpu=4), 8, {"arch": "arm64"}),
    InstanceType("small", units(cpu=4), 10, {"arch": "amd64"}),
    InstanceType("large", units(cpu=16), 30, {"arch": "amd64"}),
    InstanceType("t4", units(cpu=32, gpu=1), 50, {"arch": "amd64", GPU_MODEL: "T4"}),
    InstanceType("a100", units(cpu=64, gpu=8), 900, {"arch": "amd64", GPU_MODEL: "A100"}),
)
AMD64 = [requiring({"arch": "amd64"})]


def chooser(pools, nodes=(), **guarantees):
    leaves = (QuotaNode(name, guarantees.get(name, {})) for name in ("owner", "guest"))
    return Chooser(QuotaTree(QuotaNode("root", children=tuple(leaves))), Cluster(pools, nodes))


def templated(max_nodes, nodes=(), **guarantees):
    return chooser([PoolRules("p", max_nodes=max_nodes, instance_types=TYPES)], nodes, **guarantees)


def zoned(zones, pool=None, **guarantees):
    nodes = [Node(name, units(cpu=64, gpu=4, pods=9), {"zone": name[0]}) for name in zones.split()]
    return chooser([pool or PoolRules("p")], nodes, **guarantees)


def job(number, *groups, quota="guest", **fields):
    spec = JobSpec("", groups, has_stock_submitter=False)
    return WaitingJob(number, Lane(number, quota, spec.demand, shape=Shape.of(spec), **fields))


def pods(replicas, name="w", same="", terms=(), models=(), **amounts):
    return Group(name, replicas, units(**amounts), False, models, node_terms=terms, same=same)


def running(number, node, gpus, **fields):
    placement = (Placed("w", "p", units(gpu=gpus), units(gpu=gpus, pods=1), {node: 1}),)
    return ActiveJob(number, "guest", units(gpu=gpus), number, running_at=0, placement=placement, **fields)


def decide(site, *jobs, active=(), holds=(), now=100):
    return plan(Snapshot(now, site, MemoryBacklog(jobs), active, holds))


def nodes_of(site, *jobs, active=()):
    admissions = decide(site, *jobs, active=active).admissions
    return [dict(sum((Counter(placed.nodes) for placed in each.placement), Counter())) for each in admissions]


class TestSame:
    def test_it_takes_the_fullest_zone_that_has_room_for_all(self):
        site, active = zoned("a1 a2 b1 b2 c1 c2"), [running(1, "b1", 2), running(2, "c1", 4), running(3, "c2", 1)]
        assert nodes_of(site, job(9, pods(5, same="zone", gpu=1)), active=active) == [{"b1": 2, "b2": 3}]

    def test_room_that_is_split_is_none_and_the_reason_says_so(self):
        site, wide = zoned("a1 b1"), job(9, pods(3, same="zone", gpu=1))
        ledger = Ledger(site, [running(1, "a1", 2), running(2, "b1", 2)])
        assert pool_reasons.insufficient_room(ledger.fit(wide.lane, ledger.free_now).lacks, None) == (
            "Insufficient nodes(nvidia.com/gpu) in pool p: request 3 pods of nvidia.com/gpu 1 for group w "
            "within one zone, room for at most 2 in one, on 2 nodes"
        )
        assert "room for at most 4 in one" in site.impossibility(job(1, pods(5, same="zone", gpu=1)).lane)
        assert "no node that has the label rack" in site.impossibility(job(1, pods(1, same="rack", gpu=1)).lane)

    def test_new_nodes_join_the_roomiest_zone(self):
        site = zoned("a1 b1", PoolRules("p", max_nodes=3))
        assert nodes_of(site, job(9, pods(6, same="zone", gpu=1)), active=[running(1, "a1", 1)]) == [
            {"b1": 4, "p+0": 2}
        ]

    def test_an_owner_clears_one_zone_although_cheaper_victims_are_elsewhere(self):
        site = zoned("b2 a2 b1 a1", owner=units(gpu=8), guest=units(gpu=8))
        active = [running(n, node, 4) for n, node in enumerate(["a1", "b1", "a2", "b2"], 1)]
        active[1] = replace(active[1], preemptible=False)
        [claim] = decide(site, job(9, pods(2, same="zone", gpu=4), quota="owner"), active=active).claims
        assert (sorted(claim.victims), claim.hold.placement[0].nodes) == ([1, 3], {"a1": 1, "a2": 1})

    def test_a_reservation_keeps_the_zone_that_clears_first_and_no_other(self):
        active = [running(1, "a1", 3, time_limit=10**7), running(2, "b1", 2, time_limit=10**8)]
        wide, small = job(8, pods(4, same="zone", gpu=1)), job(9, pods(1, gpu=1))
        [admission] = decide(zoned("a1 b1"), wide, small, active=active, now=10**6).admissions
        assert admission.placement[0].nodes == {"b1": 1}


class TestInstanceTypes:
    @pytest.mark.parametrize(
        ("group", "max_nodes", "types"),
        [
            (pods(1, cpu=2), 9, ["arm"]),
            (pods(1, cpu=2, terms=AMD64), 9, ["small"]),
            (pods(1, cpu=2, terms=[requiring({"zone": "a", INSTANCE_TYPE: "large"})]), 9, ["large"]),
            (pods(3, cpu=4), 9, ["arm"] * 3),
            (pods(3, cpu=4), 2, ["large"]),
            (pods(4, cpu=4), 9, ["large"]),
            (pods(3, cpu=4, same="kubernetes.io/hostname"), 9, ["large"]),
            (pods(2, gpu=1), 9, ["t4"] * 2),
            (pods(2, gpu=1, models=("a100",)), 9, ["a100"]),
            (pods(1, cpu=20), 9, ["t4"]),
        ],
    )
    def test_a_group_gets_the_cheapest_that_takes_it_all(self, group, max_nodes, types):
        [nodes] = nodes_of(templated(max_nodes), job(1, group))
        assert [berth_and_type(node)[1] for node in nodes] == types

    def test_what_no_type_takes_is_refused(self):
        assert templated(2).impossibility(job(1, pods(1, gpu=9)).lane) == (
            "Can never fit nodes(nvidia.com/gpu) in pool p: request 1 pod of nvidia.com/gpu 9 for group w, "
            "room for 0 on 2 nodes (2 yet to be added, the largest has 8)"
        )
        assert "room for 16 on 2 nodes" in templated(2).impossibility(job(1, pods(17, gpu=1)).lane)
        assert "has A100, T4 GPUs, not L4" in templated(2).impossibility(job(1, pods(1, gpu=1, models=("L4",))).lane)

    def test_groups_share_a_larger_type_if_they_must(self):
        assert nodes_of(templated(1), job(1, pods(1, "a", cpu=4), pods(1, "b", cpu=3))) == [{"p+0+large": 2}]

    def test_later_jobs_fill_a_planned_node_and_cannot_change_its_type(self):
        jobs = [
            job(1, pods(1, cpu=2)),
            job(2, pods(1, cpu=1, terms=AMD64)),
            job(3, pods(1, cpu=2)),
            job(4, pods(1, cpu=1)),
        ]
        assert nodes_of(templated(1), *jobs) == [{"p+0+arm": 1}] * 2

    def test_a_planned_node_that_arrives_is_counted_once(self):
        [first] = decide(templated(1), job(1, pods(1, cpu=3))).admissions
        arrived = templated(1, [Node("n", units(cpu=4, pods=9), {INSTANCE_TYPE: "arm"})])
        jobs = job(2, pods(1, cpu=2)), job(3, pods(1, cpu=1))
        assert [each.job.id for each in decide(arrived, *jobs, active=[first.started(0)]).admissions] == [3]

    def test_an_owner_that_needs_another_type_waits_until_the_berth_is_vacant(self):
        site, owner = templated(1, owner=units(gpu=1)), job(2, pods(1, gpu=1), quota="owner")
        guest = decide(site, job(1, pods(1, cpu=1))).admissions[0].started(0)
        [claim] = decide(site, owner, active=[guest]).claims
        hold = replace(claim.hold, placement=from_stored(to_stored(claim.hold.placement)))
        assert claim.victims == (1,)
        assert not decide(site, owner, job(3, pods(1, cpu=1)), active=[replace(guest, stopping=True)], holds=[hold])
        assert decide(site, owner, holds=[hold]).admissions[0].placement[0].nodes == {"p+0+t4": 1}

    def test_pools_are_compared_by_what_the_group_would_get(self):
        pools = [PoolRules("p", {"p": ""}, max_nodes=9, price=8, instance_types=TYPES)]
        site = chooser([*pools, PoolRules("own", {"own": ""}, node=units(cpu=16), max_nodes=9, price=20)])
        chosen = [site.choices(job(1, pods(1, cpu=cpu)).lane).groups[0].options[0].pool for cpu in (4, 5)]
        assert chosen == ["p", "own"]

    @settings(max_examples=30)
    @given(randoms)
    def test_no_plan_counts_on_more_than_max_nodes(self, rng):
        def some_types():
            sizes = ({"cpu": rng.randint(2, 8), GPU: rng.choice([0, 2, 4, 6])} for _ in range(3))
            return tuple(InstanceType(f"t{n}", size, rng.randint(1, 9)) for n, size in enumerate(sizes))

        scenario = with_pools(rng)
        pools = {each.name: replace(each, nodes=0, instance_types=some_types()) for each in scenario.site.pools}
        jobs = played(replace(scenario, site=replace(scenario.site, pools=tuple(pools.values()))))[0].jobs.values()
        assert {each.state for each in jobs} <= {State.SUCCEEDED, State.CANCELLED, None}
        attempts = [attempt for each in jobs for attempt in each.attempts]
        for moment in {attempt.start for attempt in attempts}:
            used = Counter()
            for placed in (placed for each in attempts if each.start <= moment < each.end for placed in each.placement):
                for node, count in placed.nodes.items():
                    used.update({(placed.pool, node, name): count * placed.needs.get(name, 0) for name in ("cpu", GPU)})
            for (pool, node, name), amount in used.items():
                assert amount <= pools[pool].instance_types[int(node[-1])].size[name]
            for pool in pools.values():
                assert len({node for on, node, _ in used if on == pool.name}) <= pool.max_nodes


def test_cpu_pods_keep_to_the_plain_nodes_of_a_mixed_pool_unless_they_never_could():
    site = chooser([PoolRules("p")], [Node("gpu", units(cpu=8, gpu=1, pods=9)), Node("cpu", units(cpu=4, pods=9))])
    jobs = job(1, pods(1, cpu=4)), job(2, pods(1, cpu=1)), job(3, pods(1, cpu=5))
    assert nodes_of(site, *jobs) == [{"cpu": 1}, {"gpu": 1}]


def test_accelerators_are_known_by_their_names():
    names = ["amd.com/gpu", "aws.amazon.com/neuron", "gpu.intel.com/i915", "huawei.com/Ascend910", "google.com/tpu"]
    assert all(map(is_accelerator, names))
    assert not any(map(is_accelerator, ["cpu", "example.com/output", "example.com/input", "vpc.amazonaws.com/efa"]))


def test_shares_count_slices_as_parts_of_gpus():
    site = chooser([PoolRules("p", gpu_slices=units(gpu=0.25))], [Node("n", units(gpu=8))])
    assert capacity(site) == units(gpu=2)


class TestPrices:
    def test_a_node_costs_what_its_type_does_whether_it_is_planned_or_real(self):
        real = Node("n", units(cpu=16, pods=9), {INSTANCE_TYPE: "large"})
        cluster = Cluster([pool := PoolRules("p", max_nodes=2, price=7, instance_types=TYPES)], [real])
        assert [node_price(node, pool) for node in (real, Node("other", {}))] == [30, 7]
        prices = [hourly_price(Placed("w", "p", {}, units(cpu=2), {node: 2}), cluster) for node in ("n", "p+0+small")]
        assert prices == [7, 10]

    @pytest.mark.parametrize(
        ("size", "needs", "price"),
        [
            ({"cpu": 40, "amd.com/gpu": 2}, {"amd.com/gpu": 1}, 30),
            ({"cpu": 40, "nvidia.com/gpu.shared": 8}, {"nvidia.com/gpu.shared": 1}, 7),
            ({"cpu": 40, GPU: 1, "nvidia.com/gpu.shared": 4}, {GPU: 1}, 30),
            ({"cpu": 40, "aws.amazon.com/neuron": 2, "aws.amazon.com/neuroncore": 4}, {"aws.amazon.com/neuron": 2}, 60),
            (
                {"cpu": 40, "aws.amazon.com/neuron": 2, "aws.amazon.com/neuroncore": 4},
                {"aws.amazon.com/neuroncore": 1},
                15,
            ),
            ({"cpu": 40}, {"cpu": 80}, 100),
        ],
    )
    def test_a_pod_pays_for_its_part_of_the_devices(self, size, needs, price):
        pool = PoolRules("p", price=100, gpu_slices={"nvidia.com/gpu.shared": 250})
        cluster = Cluster([pool], [Node("n", units(**size))])
        assert hourly_price(Placed("w", "p", {}, units(**needs), {"n": 1}), cluster) == price
