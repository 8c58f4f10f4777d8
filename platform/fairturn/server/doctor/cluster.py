"""The cluster, KubeRay, Fairturn's rights, the namespaces and the pools. It changes nothing."""

import re
from collections.abc import Iterator, Mapping, Sequence

from django.conf import settings

from apps.quotas.selectors import StoredTree
from fairturn.backends.base import BackendUnavailable
from fairturn.backends.kuberay.api import NAMESPACES, NODES, PODS, Api
from fairturn.backends.kuberay.objects import Machine
from fairturn.domain.nodefilters import tolerates_all
from fairturn.domain.site.model import PoolRules
from fairturn.engine.cluster import Node, pool_of
from fairturn.server.doctor.findings import Finding, doubt, fault, ok

OLDEST_KUBERNETES = (1, 30)
OLDEST_KUBERAY, NEWEST_KUBERAY = (1, 2, 1), (1, 7)
MANAGED_LABEL = "fairturn.io/managed"

# As verbs, by resource and API group. A test holds the chart's roles to these.
CLUSTER_RIGHTS = {
    **dict.fromkeys(("nodes", "pods", "events", "rayjobs.ray.io", "rayclusters.ray.io"), ("list", "watch")),
    "namespaces": ("get",),
}
NAMESPACE_RIGHTS = {
    "rayjobs.ray.io": ("get", "create", "patch", "delete"),
    "rayjobs/status.ray.io": ("patch",),
    "rayclusters.ray.io": ("get", "patch", "delete"),
    "jobs.batch": ("get", "delete"),
    "configmaps": ("create",),
    "pods": ("delete",),
    "pods/log": ("get",),
    "pods.metrics.k8s.io": ("get", "list"),
}
KARPENTER_RIGHTS = {"nodepools.karpenter.sh": ("get", "list", "create", "patch", "delete")}

_OPERATOR_LABELS = ("app.kubernetes.io/component=kuberay-operator", "app.kubernetes.io/name=kuberay-operator")
_INSTALL = "install the KubeRay operator, 1.2.1 to 1.7"


def examine_cluster(stored: StoredTree | None, pools: Sequence[PoolRules]) -> Iterator[Finding]:
    api = Api(settings.FAIRTURN_KUBECONFIG)
    try:
        yield _server(api)
        if missing := _missing_rights(api, CLUSTER_RIGHTS):
            yield fault("rights", f"cluster-wide, Fairturn may not {missing}", "install or upgrade the Helm chart")
            return
        yield ok("rights", "Fairturn may watch the cluster")
        yield _kuberay(api)
        for leaf in stored.tree.root.leaves() if stored and stored.rows else ():
            yield from _namespaces(api, leaf.name, leaf.namespaces)
        yield from _pools(api, pools)
        if any(pool.instance_types for pool in pools):
            yield _karpenter(api)
        yield _uploads()
    except BackendUnavailable as error:
        yield fault("cluster", str(error), "check FAIRTURN_KUBECONFIG, or the pod's service account, and the network")
    finally:
        api.close()


def _server(api: Api) -> Finding:
    version = api.call("GET", "/version")["gitVersion"]
    if _numbers(version) < OLDEST_KUBERNETES:
        return fault("cluster", f"Kubernetes {version} is too old", "upgrade it to 1.30 or later")
    return ok("cluster", f"Kubernetes {version} answers")


def _kuberay(api: Api) -> Finding:
    served = {each["name"] for each in (api.get("/apis/ray.io/v1") or {}).get("resources", ())}
    if not {"rayjobs", "rayclusters"} <= served:
        return fault("KubeRay", "the cluster does not know RayJobs and RayClusters", _INSTALL)
    pods = (pod for label in _OPERATOR_LABELS for pod in api.items(PODS.path(), labelSelector=label))
    image = next((pod["spec"]["containers"][0]["image"] for pod in pods if pod["status"]["phase"] == "Running"), None)
    if image is None:
        return doubt(
            "KubeRay", "no running operator pod was found", f"unless your provider runs it for you, {_INSTALL}"
        )
    version = _numbers(image.partition("@")[0].rpartition("/")[2].partition(":")[2])
    if version and version < OLDEST_KUBERAY:
        return fault("KubeRay", f"the operator {image} is too old", _INSTALL)
    if not version or version[:2] > NEWEST_KUBERAY:
        return doubt(
            "KubeRay", f"the operator {image} is not a version that Fairturn knows", f"if jobs misbehave, {_INSTALL}"
        )
    return ok("KubeRay", f"the operator is {image}")


def _namespaces(api: Api, leaf: str, names: Sequence[str]) -> Iterator[Finding]:
    if not names:
        yield doubt(f"quota {leaf}", "it has no namespace, so it takes no job", "give it `namespaces` in the site file")
    for name in names:
        check, remedy = f"namespace {name}", "list it under `departments` in the chart's values, and upgrade"
        if (found := api.get(NAMESPACES.path(name=name))) is None:
            yield fault(check, "it does not exist", remedy)
        elif missing := _missing_rights(api, NAMESPACE_RIGHTS, name):
            yield fault(check, f"Fairturn may not {missing}", remedy)
        elif MANAGED_LABEL not in (found["metadata"].get("labels") or {}):
            detail = "the admission policy does not cover it, so people can go round the queue"
            yield doubt(check, detail, f"kubectl label namespace {name} {MANAGED_LABEL}=true")
        else:
            yield ok(check, f"Fairturn may run the jobs of {leaf} in it")


def _missing_rights(api: Api, rights: Mapping[str, Sequence[str]], namespace: str = "") -> str:
    missing = []
    for name, verbs in rights.items():
        path, _, group = name.partition(".")
        resource, _, subresource = path.partition("/")
        for verb in verbs:
            asked = {
                "namespace": namespace,
                "verb": verb,
                "group": group,
                "resource": resource,
                "subresource": subresource,
            }
            review = {"spec": {"resourceAttributes": asked}}
            if not api.call("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)["status"][
                "allowed"
            ]:
                missing.append(f"{verb} {name if group == 'metrics.k8s.io' else path}")
    return ", ".join(missing)


def _pools(api: Api, pools: Sequence[PoolRules]) -> Iterator[Finding]:
    if not pools:
        yield ok("pools", "there are none, so only quotas bound what starts")
    nodes = [Machine.of(raw).node for raw in api.items(NODES.path())] if pools else []
    for pool in pools:
        yield _pool(pool, [node for node in nodes if pool_of(node.labels, pools) is pool])


def _pool(pool: PoolRules, nodes: list[Node]) -> Finding:
    check, selector = f"pool {pool.name}", ",".join(map("=".join, pool.selector.items()))
    if not nodes:
        if pool.max_nodes and (pool.node or pool.instance_types):
            return ok(check, f"it has no node now, and may grow to {pool.max_nodes}")
        remedy = f"compare `kubectl get nodes -l {selector}`; if it scales from zero, give it max_nodes and node"
        return fault(check, "no node belongs to it", remedy)
    tolerated = [node for node in nodes if tolerates_all(pool.tolerations, node.taints)]
    if not tolerated:
        taints = sorted(
            {each["key"] for node in nodes for each in node.taints if not tolerates_all(pool.tolerations, [each])}
        )
        return fault(check, f"its nodes have the taint {', '.join(taints)}", "add that to the pool's `tolerations`")
    usable = sum(node.usable for node in tolerated)
    detail = f"{usable} of its {len(nodes)} nodes can take pods"
    return ok(check, detail) if usable else doubt(check, detail, f"see `kubectl get nodes -l {selector}`")


def _karpenter(api: Api) -> Finding:
    if api.get("/apis/karpenter.sh/v1") is None:
        return doubt("Karpenter", "the cluster does not know NodePools", "install Karpenter, for node templates")
    if missing := _missing_rights(api, KARPENTER_RIGHTS):
        remedy = "set karpenter.enabled in the chart's values, unless you apply the NodePools yourself"
        return doubt("Karpenter", f"Fairturn may not {missing}", remedy)
    return ok("Karpenter", "Fairturn may manage NodePools")


def _uploads() -> Finding:
    if not settings.FAIRTURN_INTERNAL_URL:
        remedy = "set FAIRTURN_INTERNAL_URL to an address at which pods reach the web process"
        return doubt("uploads", "jobs with uploaded code are refused", remedy)
    return ok("uploads", f"pods are told to fetch code from {settings.FAIRTURN_INTERNAL_URL}")


def _numbers(version: str) -> tuple[int, ...]:
    match = re.match(r"v?(\d+)\.(\d+)\.(\d+)", version)
    return tuple(map(int, match.groups())) if match else ()
