"""KubeRay's and Karpenter's CRDs: the real ones where they are at hand, else minimal ones."""

from functools import cache

import yaml

from support.cluster.api import ApiError, path
from support.paths import MINIMAL_CRDS, PUBLIC_DATA
from support.waiting import eventually

VERSIONS = ("1.7.0", "1.2.1")
PLURALS = ("rayjobs", "rayclusters", "rayservices", "raycronjobs")
NODEPOOLS = "/apis/karpenter.sh/v1/nodepools"


def are_real(version):
    return _real_file(version, "rayjobs").exists()


@cache
def definitions(version):
    assert version in VERSIONS, f"no CRDs for KubeRay {version}"
    files = [real if (real := _real_file(version, p)).exists() else MINIMAL_CRDS / f"{p}.yaml" for p in PLURALS]
    return [yaml.load(file.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)) for file in files]


def install(api, version):
    swapped = False
    for definition in definitions(version):
        name = definition["metadata"]["name"]
        if api.find(path("customresourcedefinitions", name=name)):
            change = [{"op": "replace", "path": "/spec", "value": definition["spec"]}]
            api.patch(path("customresourcedefinitions", name=name), change)
            swapped = True
        else:
            api.create(path("customresourcedefinitions"), definition)
    eventually(lambda: set(PLURALS) <= {r["name"] for r in api.get("/apis/ray.io/v1")["resources"]}, ignoring=ApiError)
    if swapped and are_real(version):
        for plural, kind in [("rayjobs", "RayJob"), ("rayclusters", "RayCluster")]:
            eventually(lambda p=plural, k=kind: _knows_managed_by(api, p, k) == (version != "1.2.1"), ignoring=ApiError)


def install_nodepools(api):
    """Gives whether it is the real one, which checks every field."""
    real = PUBLIC_DATA / "crds" / "karpenter-nodepools.yaml"
    if not api.find(path("customresourcedefinitions", name="nodepools.karpenter.sh")):
        file = real if real.exists() else MINIMAL_CRDS / "nodepools.yaml"
        api.create(path("customresourcedefinitions"), yaml.safe_load(file.read_bytes()))
    eventually(lambda: api.find(NODEPOOLS), ignoring=ApiError)
    return real.exists()


def _real_file(version, plural):
    return PUBLIC_DATA / "crds" / f"kuberay-v{version}-{plural}.yaml"


def _knows_managed_by(api, plural, kind):
    """A changed CRD takes effect a moment later, and nothing says when. This field came after 1.2.1."""
    spec = {
        "managedBy": "ray.io/kuberay-operator",
        "entrypoint": "true",
        "headGroupSpec": {"rayStartParams": {}, "template": {}},
    }
    probe = {"apiVersion": "ray.io/v1", "kind": kind, "metadata": {"generateName": "probe-"}, "spec": spec}
    return "managedBy" in api.create(path(plural, "default"), probe, dryRun="All")["spec"]
