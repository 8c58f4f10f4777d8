"""What the engine plans, on the real scheduler."""

import pytest

from fairturn.client import ApiError
from support.cluster import path
from support.installation import add_node
from support.manifests import rayjob, template
from support.waiting import eventually

CPU_NODES, GPU_NODES = {"cpu-0", "cpu-1", "cpu-2"}, {"gpu-0", "gpu-1"}
ZONE = "topology.kubernetes.io/zone"
POLICY = """
apiVersion: scheduling.alibabacloud.com/v1alpha1
kind: ResourcePolicy
metadata: {name: spill, namespace: lab}
spec:
  selector: {ray.io/node-type: worker}
  strategy: prefer
  units: [{resource: ecs, nodeSelector: {pool: gpu}}, {resource: eci}]
"""


def nodes_by_group(fairturn, job):
    fairturn.reaches(job, "running")
    nodes = {}
    for pod in fairturn.pods(job):
        nodes.setdefault(pod["metadata"]["labels"].get("ray.io/group", "submitter"), set()).add(pod["spec"]["nodeName"])
    return nodes


def test_each_group_lands_on_its_pool_and_nowhere_else(fairturn):
    load = {"name": "load", "replicas": 6, "resources": {"cpu": 4}}
    mixed = fairturn.submit(workers=[load, {"name": "fit", "replicas": 3, "resources": {"cpu": 4, "gpu": 2}}])
    secure = fairturn.submit(user="admin", quota="secure", workers=[load])
    nodes = nodes_by_group(fairturn, mixed)
    assert nodes["headgroup"] | nodes["load"] | nodes["submitter"] <= CPU_NODES
    assert nodes["fit"] in ({"gpu-0"}, {"gpu-1"})
    assert fairturn.job(mixed)["attempts"][0]["pools"] == {
        "head": "cpu",
        "load": "cpu",
        "fit": "gpu",
        "submitter": "cpu",
    }
    assert set().union(*nodes_by_group(fairturn, secure).values()) == {"vault-0"}
    waiting = fairturn.submit(workers=[{"name": "w", "replicas": 2, "resources": {"cpu": 1, "gpu": 8}}])
    assert waiting["reason"] == (
        "Insufficient nodes(nvidia.com/gpu) in pool gpu: request 2 pods of cpu 1, memory 256Mi, nvidia.com/gpu 8 "
        "for group w, room for 1 on 2 nodes"
    )
    assert [pool["name"] for pool in fairturn.client("lab-member").pools()] == ["cpu", "gpu", "small"]


def test_eight_small_jobs_fill_one_gpu_node_and_leave_the_other_whole(fairturn):
    jobs = [fairturn.submit(resources={"cpu": 1, "gpu": 1}) for _ in range(8)]
    [filled] = set().union(*(nodes_by_group(fairturn, job)["headgroup"] for job in jobs))
    large = fairturn.submit(resources={"cpu": 1, "gpu": 8})
    assert nodes_by_group(fairturn, large)["headgroup"] == GPU_NODES - {filled}


def test_models_slices_and_zones_hold_on_the_real_scheduler(fairturn, cluster):
    mig, zones = "nvidia.com/mig-2g.20gb", {"l4-0": "a", "l4-1": "b", "l4-2": "b", "l4-3": "c"}
    cheap = {"name": "l4", "selector": {"pool": "l4"}, "gpu_model": "L4", "price": 0.1, "gpu_slices": {mig: 0.285}}
    to_come = {"name": "new", "selector": {"pool": "new"}, "max_nodes": 2, "node": {"cpu": 4}, "price": 99}
    fairturn.apply(pools=[*fairturn.site()["pools"], cheap, to_come])
    for name, zone in zones.items():
        add_node(cluster, name, 64, {"pool": "l4", ZONE: zone}, gpu=2)
    cluster.api.patch(
        path("nodes", None, "l4-0", "status"), {"status": {"capacity": {mig: "3"}, "allocatable": {mig: "3"}}}
    )
    eventually(lambda: (pool := fairturn.admin.pools()[-2])["nodes"] == 4 and mig in pool["size"])

    gpu = {"resources": {"cpu": 1, "gpu": 1}}
    mixed = fairturn.submit(
        workers=[
            {"name": "load", "replicas": 2, "resources": {"cpu": 4}},
            {"name": "fit", "replicas": 2, "gpu_models": ["A100"], **gpu},
            {"name": "near", "replicas": 3, "gpu_models": ["L4"], "same": "zone", **gpu},
            {"name": "part", "replicas": 2, "resources": {"cpu": 1, "gpu": 0.25}},
        ]
    )
    nodes = nodes_by_group(fairturn, mixed)
    assert nodes["headgroup"] | nodes["load"] | nodes["submitter"] <= CPU_NODES
    assert nodes["fit"] <= GPU_NODES
    assert (nodes["near"], nodes["part"]) == ({"l4-1", "l4-2"}, {"l4-0"})
    assert next(each["used"] for each in fairturn.admin.quotas() if each["name"] == "lab")["nvidia.com/gpu"] == 5.5
    assert fairturn.admin.pools()[-2]["free"][mig] == 1

    # Only pod affinity keeps these in one zone, and the scheduler would rather spread them.
    late = fairturn.submit(
        workers=[{"name": "w", "replicas": 4, "resources": {"cpu": 1}, "pools": ["new"], "same": "zone"}]
    )
    eventually(lambda: len(fairturn.pods(late, "ray.io/group=w")) == 4)
    for zone in "ab":
        add_node(cluster, f"new-{zone}", 4, {"pool": "new", ZONE: zone}, taints=["booting"])
    cluster.plane.kubectl("taint", "nodes", "new-a", "new-b", "booting-")
    assert len(nodes_by_group(fairturn, late)["w"]) == 1
    fairturn.reset()
    for name in (*zones, "new-a", "new-b"):
        cluster.kubelet.remove_node(name)


def test_the_users_affinity_and_the_pools_narrow_each_other(fairturn):
    terms = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in ("a", "c")]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    in_zone_a = template(cpu=10, affinity=affinity)
    job = fairturn.submit(rayjob(workers=4, head=in_zone_a, worker=in_zone_a))
    assert set().union(*nodes_by_group(fairturn, job).values()) == {"cpu-0", "cpu-2"}
    with pytest.raises(ApiError, match=r"Can never fit nodes\(cpu\) in pool cpu: request 7 pods of cpu 10.*room for 6"):
        fairturn.submit(rayjob(workers=7, worker=in_zone_a))
    with pytest.raises(ApiError, match="selects the pool vault, which is closed to the quota lab"):
        fairturn.submit(rayjob(worker=template(nodeSelector={"vault": "yes"})))


def test_cordoned_and_unready_nodes_and_other_workloads_count(fairturn, cluster):
    names = [f"small-{n}" for n in range(4)]
    for name in names:
        add_node(cluster, name, 4, {"pool": "small"}, taints=["small"])
    cluster.plane.kubectl("cordon", "small-0")
    cluster.kubelet.set_node_ready("small-1", False)
    other = {"metadata": {"name": "other"}, **template(cpu=1, nodeName="small-2")}
    cluster.api.create(path("pods", "lab"), other)
    eventually(lambda: fairturn.admin.pools()[-1]["free"].get("cpu") == 7)

    job = fairturn.submit(workers=[{"name": "w", "replicas": 2, "resources": {"cpu": 4}, "pools": ["small"]}])
    assert job["reason"] == (
        "Insufficient nodes(cpu) in pool small: request 2 pods of cpu 4, memory 256Mi for group w, "
        "room for 1 on 4 nodes (2 cordoned or not ready)"
    )
    cluster.api.delete(path("pods", "lab", "other"))
    assert nodes_by_group(fairturn, job)["w"] == {"small-2", "small-3"}
    eventually(lambda: fairturn.admin.pools()[-1]["free"]["cpu"] == 0)
    fairturn.reset()
    for name in names:
        cluster.kubelet.remove_node(name)


def test_a_resource_policy_spills_to_serverless_nodes_but_not_in_a_gang(fairturn, cluster):
    add_node(cluster, "virtual", 1000, {"type": "virtual-kubelet"}, gpu=100, taints=["virtual-kubelet.io/provider"])
    assert "spill-eci" in fairturn.admin.apply(POLICY)["diff"]
    workers = [{"name": "w", "replicas": 2, "resources": {"gpu": 8}}]
    first, second = fairturn.submit(workers=workers), fairturn.submit(workers=workers)
    assert [nodes_by_group(fairturn, job)["w"] for job in (first, second)] == [GPU_NODES, {"virtual"}]

    fairturn.admin.apply("settings: {gang_scheduler: ack}")
    in_a_gang = fairturn.submit(workers=workers)
    assert in_a_gang["reason"].startswith("Insufficient nodes(nvidia.com/gpu) in pool gpu")
    fairturn.finish(first)
    assert nodes_by_group(fairturn, in_a_gang)["w"] == GPU_NODES
    labels = cluster.api.get(path("rayjobs", *fairturn.rayjob(in_a_gang)))["metadata"]["labels"]
    assert labels["ray.io/scheduler-name"] == "kube-scheduler"
    fairturn.reset()
    cluster.kubelet.remove_node("virtual")


def test_what_comes_with_a_node_is_no_part_of_its_size(fairturn, cluster):
    owner = {
        "apiVersion": "v1",
        "kind": "Node",
        "name": "gpu-0",
        "uid": cluster.api.get(path("nodes", None, "gpu-0"))["metadata"]["uid"],
    }
    agent = {"metadata": {"name": "agent", "ownerReferences": [owner]}, **template(cpu=1, nodeName="gpu-0")}
    cluster.api.create(path("pods", "lab"), agent)
    eventually(lambda: fairturn.admin.pools()[1]["size"]["cpu"] == 127)
    with pytest.raises(ApiError, match=r"Can never fit nodes\(cpu\) in pool gpu: .*room for 1 on 2 nodes"):
        fairturn.submit(workers=[{"replicas": 2, "resources": {"cpu": 64, "gpu": 1}}])
