"""Jobs that change size, and nodes that go away, on the real control plane."""

import json

from support.cluster import path
from support.installation import add_node
from support.manifests import rayjob
from support.waiting import eventually

WORKERS = "ray.io/node-type=worker"


def workers(fairturn, job):
    return {pod["metadata"]["name"] for pod in fairturn.pods(job, WORKERS)}


def test_an_elastic_job_shrinks_for_an_owner_and_keeps_running(fairturn, cluster):
    group = {"name": "w", "min_replicas": 1, "max_replicas": 9, "resources": {"cpu": 9}}
    elastic = fairturn.submit(user="text-intern", workers=[group])
    eventually(lambda: len(workers(fairturn, elastic)) == 4)
    assert fairturn.used("intern-text") == 37

    def charged_for_every_pod():
        """The charge is read first, and only falls from here on."""
        charged = fairturn.used("intern-text")
        assert 1 + 9 * len(workers(fairturn, elastic)) <= charged
        return charged == 19

    owner = fairturn.submit(user="text-engineer", resources={"cpu": 20})
    eventually(charged_for_every_pod)
    fairturn.reaches(owner, "running")
    seen = fairturn.job(elastic)
    assert (seen["state"], len(seen["attempts"]), len(workers(fairturn, elastic))) == ("running", 1, 2)


def test_an_autoscaler_is_granted_a_little_more_than_it_uses(fairturn, cluster):
    manifest = rayjob(workers=3)
    manifest["spec"]["rayClusterSpec"]["enableInTreeAutoscaling"] = True
    manifest["spec"]["rayClusterSpec"]["workerGroupSpecs"][0] |= {"minReplicas": 0, "maxReplicas": 50}
    job = fairturn.submit(manifest)
    fairturn.reaches(job, "running")
    [found] = cluster.api.list(path("rayclusters", "lab"))
    where = path("rayclusters", "lab", name := found["metadata"]["name"])

    def granted():
        return cluster.api.get(where)["spec"]["workerGroupSpecs"][0]["maxReplicas"]

    def scale(replicas, delete=()):
        group = "/spec/workerGroupSpecs/0"
        fields = {"replicas": replicas, "scaleStrategy": {"workersToDelete": list(delete)}}
        patch = json.dumps([{"op": "add", "path": f"{group}/{key}", "value": fields[key]} for key in fields])
        autoscaler = f"--as=system:serviceaccount:lab:{name}"
        cluster.plane.kubectl("patch", "-n", "lab", "raycluster", name, autoscaler, "--type=json", "-p", patch)

    eventually(lambda: granted() == 1)
    assert not workers(fairturn, job)
    scale(1)
    eventually(lambda: granted() == 2)
    scale(0, eventually(lambda: workers(fairturn, job)))
    eventually(lambda: granted() == 1)


def test_deleting_a_spot_node_moves_its_job_to_on_demand(fairturn, cluster):
    add_node(cluster, "spot-0", 8, {"pool": "spot"})
    fairturn.apply(pools=[{"name": "spot", "selector": {"pool": "spot"}, "spot": True}, *fairturn.site()["pools"]])
    eventually(lambda: fairturn.admin.pools()[0]["nodes"])
    job = fairturn.submit(spot=True, workers=[{"name": "w", "resources": {"cpu": 2}, "pools": ["spot", "cpu"]}])
    fairturn.reaches(job, "running")
    [worker] = workers(fairturn, job)
    cluster.kubelet.remove_node("spot-0")
    fairturn.reaches(job, "stopping")
    cluster.api.delete(path("pods", "lab", worker), gracePeriodSeconds=0, missing_ok=True)  # as Kubernetes soon would
    lost = fairturn.first_ending(job)
    assert (lost["outcome"], lost["pools"]["w"]) == ("lost", "spot")
    assert lost["cause"].startswith("Its spot capacity was reclaimed. The node spot-0 was lost")
    add_node(cluster, "spot-0", 8, {"pool": "spot"})
    eventually(lambda: len(fairturn.job(job)["attempts"]) == 2, timeout=60)
    assert fairturn.job(job)["attempts"][1]["pools"]["w"] == "cpu"
    fairturn.reset()
    cluster.kubelet.remove_node("spot-0")
