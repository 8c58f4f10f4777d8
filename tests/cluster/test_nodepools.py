"""NodePools on a real API server. Karpenter itself does not run."""

import pytest

from apps.jobs.backend import kuberay
from apps.pools.models import AppliedNodePool
from apps.siteconfig.catalogue import import_catalogue
from apps.siteconfig.provisioning import nodepool_problems, nodepool_statuses, provision
from support.cluster import ApiError, crds, path
from support.cluster.crds import NODEPOOLS
from support.paths import EXAMPLES
from support.site import end
from support.waiting import eventually

pytestmark = pytest.mark.usefixtures("db")  # the mark would start a second cluster, for the run on PostgreSQL

CSV = (EXAMPLES / "instance-catalogue.csv").read_bytes()
POOLS = """
pools:
  - {name: cpu, max_nodes: 3, template: {families: [c6i], apply: true}}
  - {name: theirs, max_nodes: 1, template: {families: [t3], apply: true}}
  - name: gpu
    max_nodes: 2
    selector: {pool: gpu}
    template:
      gpu_model: A10G
      capacity: spot-with-fallback
      labels: {example.com/fast: "true", blank: "", topology.kubernetes.io/zone: a}
      taints: [{key: nvidia.com/gpu}, {key: team, value: "1", effect: NoExecute}]
      node_class: {group: karpenter.azure.com, kind: AKSNodeClass, name: gpu}
      idle_after: 90s
      apply: true
"""


def test_nodepools_are_valid_and_are_applied_repaired_and_retired(cluster, site, settings):
    cluster.plane.require_own("add NodePools to")
    api, is_real = cluster.api, crds.install_nodepools(cluster.api)
    import_catalogue(actor=site.admin, content=CSV)
    site.apply(POOLS)
    job = site.running(site.engineer, cpu=1, pools=["cpu"])
    printed = {each.pool: each.manifest for each in nodepool_statuses(actor=site.admin)}
    for manifest in printed.values():
        assert api.create(NODEPOOLS, manifest, dryRun="All", fieldValidation="Strict")["spec"] == manifest["spec"]
    if is_real:
        with pytest.raises(ApiError, match="unknown field"):
            api.create(NODEPOOLS, printed["cpu"] | {"spek": {}}, dryRun="All", fieldValidation="Strict")
    assert printed["gpu"]["spec"]["limits"] == {"nodes": "2", "cpu": "96", "memory": "384Gi"}
    node = printed["gpu"]["spec"]["template"]
    assert node["metadata"]["labels"].items() >= {"pool": "gpu", "example.com/fast": "true"}.items()
    assert [taint["key"] for taint in node["spec"]["taints"]] == ["nvidia.com/gpu", "team"]

    def found():
        return {each["metadata"]["name"].removeprefix("fairturn-"): each for each in api.list(NODEPOOLS)}

    settings.FAIRTURN_BACKEND = "kubernetes"
    settings.FAIRTURN_KUBECONFIG = str(cluster.plane.kubeconfig_for_user("stranger"))
    provision()
    assert nodepool_problems()["cpu"].endswith("set karpenter.enabled in the chart")

    grant(api, "stranger")
    api.create(NODEPOOLS, printed["gpu"])
    api.create(NODEPOOLS, printed["theirs"] | {"metadata": {"name": "fairturn-theirs"}})
    eventually(lambda: provision() or list(nodepool_problems()) == ["theirs"])
    settled = found()
    assert {name: each["spec"] for name, each in settled.items()} == {k: v["spec"] for k, v in printed.items()}
    provision()
    assert found() == settled

    api.patch(f"{NODEPOOLS}/fairturn-gpu", {"spec": {"limits": {"cpu": "1"}, "weight": 5}})
    import_catalogue(actor=site.admin, content=CSV + b"c6i.large,c6i,amd64,compute,2,4Gi,,,,0.1,\n")
    condition = {"type": "NodeClassReady", "status": "False", "reason": "NodeClassNotFound", "message": "none"}
    status = {"conditions": [condition | {"lastTransitionTime": "2024-01-01T00:00:00Z"}]}
    api.patch(f"{NODEPOOLS}/fairturn-gpu-on-demand/status", {"status": status})
    provision()
    assert found()["gpu"]["spec"] == printed["gpu"]["spec"] | {"weight": 5}
    assert "c6i.large" in found()["cpu"]["spec"]["template"]["spec"]["requirements"][0]["values"]
    assert nodepool_problems()["gpu-on-demand"] == "Karpenter says NodeClassNotFound: none"

    site.apply("pools: [{name: gpu, max_nodes: 2, template: {gpu_model: A10G}}]")
    provision()
    assert found().keys() == {"cpu", "gpu", "theirs"}
    assert "when no job runs" in nodepool_problems()["cpu"]
    end(job)
    provision()
    assert (found().keys(), AppliedNodePool.objects.count()) == ({"gpu", "theirs"}, 0)
    assert found()["gpu"]["metadata"]["labels"] == {"fairturn.io/pool": "gpu"}
    kuberay().api.close()
    api.delete(NODEPOOLS)
    api.delete(path("clusterrolebindings", name="nodepools"))


def grant(api, user):
    verbs = ["get", "list", "create", "patch", "delete"]
    rules = [{"apiGroups": ["karpenter.sh"], "resources": ["nodepools"], "verbs": verbs}]
    api.create(path("clusterroles"), {"metadata": {"name": "nodepools"}, "rules": rules})
    binding = {"roleRef": {"kind": "ClusterRole", "name": "nodepools"}, "subjects": [{"kind": "User", "name": user}]}
    api.create(path("clusterrolebindings"), {"metadata": {"name": "nodepools"}, **binding})
