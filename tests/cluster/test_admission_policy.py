"""The chart's policy on a real API server. Requests are dry runs, on objects that start no pods."""

import copy
import json
from contextlib import ExitStack, closing

import pytest

from support import chart
from support.cluster import credentials
from support.cluster.api import ApiError, path
from support.waiting import eventually

RELEASE, NAMESPACE = "policy", "policy-text"
USER, ANOTHER_QUEUE = "text-engineer", "stranger"
PLATFORM_LABEL = {"fairturn.io/attempt": "1"}
LONG_NAME = "a" * 47 + "-x7k2p"
TEMPLATE = {"spec": {"containers": [{"name": "ray", "image": "ray"}]}}
HEAD = {"rayStartParams": {}, "template": TEMPLATE}
WORKERS = HEAD | {"groupName": "workers", "replicas": 1, "minReplicas": 0, "maxReplicas": 2}
CLUSTER = {"headGroupSpec": HEAD, "workerGroupSpecs": [WORKERS]}
JOB = {"entrypoint": "true", "suspend": True, "shutdownAfterJobFinishes": True, "rayClusterSpec": CLUSTER}


def ray(kind, spec, name="new", version="v1", **metadata):
    return copy.deepcopy(
        {"apiVersion": f"ray.io/{version}", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}
    )


def job(metadata=None, **spec):
    return ray("RayJob", JOB | spec, **metadata or {})


def address(item, namespace=NAMESPACE):
    return f"/apis/{item['apiVersion']}/namespaces/{namespace}/{item['kind'].lower()}s"


def denial(request, *arguments):
    """The policy's message, or None if the request is allowed."""
    try:
        request(*arguments, dryRun="All")
    except ApiError as error:
        if error.status != 403 or f"ValidatingAdmissionPolicy '{RELEASE}." not in error.message:
            raise
        return error.message
    return None


def assert_verdict(message, expected):
    assert expected in (message or "allowed") if expected else message is None


@pytest.fixture(scope="module")
def clients(cluster):
    plane = cluster.plane
    # Everyone may do everything here, so that it is the policy that refuses and not RBAC.
    values = {
        "extraUserRules": [{"apiGroups": ["ray.io"], "resources": ["*"], "verbs": ["*"]}],
        "admissionPolicy": {"namespaceLabelValue": RELEASE, "exemptUsers": [ANOTHER_QUEUE]},
    }
    values["admissionPolicy"]["operator"] = {"namespace": NAMESPACE, "serviceAccount": "operator"}
    department = {"name": "text", "namespaces": [NAMESPACE], "users": [USER, ANOTHER_QUEUE]}
    department["groups"] = [f"system:serviceaccounts:{NAMESPACE}"]
    files = {name: plane.kubeconfig_for_user(name) for name in (USER, ANOTHER_QUEUE)}
    files["fairturn"] = chart.install_access(plane, [department], values, release=RELEASE)
    for account in ("operator", "scaled", "named", LONG_NAME[-50:]):
        plane.api.create(path("serviceaccounts", NAMESPACE), {"metadata": {"name": account}})
        files[account] = plane.kubeconfig_for(NAMESPACE, account)
    with ExitStack() as stack:
        yield {name: stack.enter_context(closing(credentials.read_kubeconfig(f)[0])) for name, f in files.items()}


@pytest.fixture(scope="module")
def existing(clients):
    """Suspended, so that the operator makes no pods for them."""
    metadata = {"labels": PLATFORM_LABEL, "annotations": {"fairturn.io/priority": "1"}}
    named = {"template": {"spec": TEMPLATE["spec"] | {"serviceAccountName": "named"}}}
    idle = CLUSTER | {"suspend": True}
    items = [
        job({"name": "batch", **metadata}, backoffLimit=0),
        job({"name": "interactive"}, submissionMode="InteractiveMode"),
        ray("RayCluster", idle, "scaled", labels=PLATFORM_LABEL),
        ray("RayCluster", idle, LONG_NAME),
        ray("RayCluster", idle | {"headGroupSpec": HEAD | named}, "with-account"),
    ]
    for item in items:
        clients[ANOTHER_QUEUE].create(address(item), item)
    urls = {item["metadata"]["name"]: f"{address(item)}/{item['metadata']['name']}" for item in items}
    yield urls
    for url in urls.values():
        clients[ANOTHER_QUEUE].delete(url)


LABELLED = TEMPLATE | {"metadata": {"labels": PLATFORM_LABEL}}
CREATIONS = {
    "suspended": (job(), None),
    "own labels and annotations": (job({"labels": {"a": "b"}, "annotations": {"fairturn.io/priority": "2"}}), None),
    "oneself as owner": (job({"annotations": {"fairturn.io/owner": USER}}), None),
    "suspended in the old version": (job({"version": "v1alpha1"}), None),
    "another owner": (job({"annotations": {"fairturn.io/owner": "boss"}}), f"Set it to {USER}."),
    "running": (job(suspend=False), "Set spec.suspend: true"),
    "suspend left out": (ray("RayJob", {"entrypoint": "true", "rayClusterSpec": CLUSTER}), "Set spec.suspend: true"),
    "running in the old version": (job({"version": "v1alpha1"}, suspend=False), "Set spec.suspend: true"),
    "a cluster that stays": (job(shutdownAfterJobFinishes=False), "Set spec.shutdownAfterJobFinishes"),
    "an existing cluster": (job(clusterSelector={"ray.io/cluster": "a"}), "fairturn submit"),
    "a platform label": (job({"labels": PLATFORM_LABEL}), "Leave them out"),
    "one on the head": (job(rayClusterSpec={"headGroupSpec": HEAD | {"template": LABELLED}}), "Take them off"),
    "one on workers": (
        job(rayClusterSpec=CLUSTER | {"workerGroupSpecs": [WORKERS | {"template": LABELLED}]}),
        "Take them off",
    ),
    "one on a group": (job(rayClusterSpec={"headGroupSpec": HEAD | {"labels": PLATFORM_LABEL}}), "Take them off"),
    "one on the submitter": (job(submitterPodTemplate=LABELLED), "Take them off"),
    "a RayCluster": (ray("RayCluster", CLUSTER), "Create a RayJob"),
    "a RayService": (ray("RayService", {"rayClusterConfig": CLUSTER}), "Create a RayJob"),
    "a RayCronJob": (ray("RayCronJob", {"schedule": "* * * * *", "jobTemplate": JOB}), "Create a RayJob"),
}


@pytest.mark.parametrize(("item", "expected"), CREATIONS.values(), ids=CREATIONS)
def test_what_a_user_may_create(clients, item, expected):
    assert_verdict(denial(clients[USER].create, address(item), item), expected)


@pytest.mark.parametrize("who", ["fairturn", "operator", ANOTHER_QUEUE])
def test_exempt_accounts_start_jobs(clients, who):
    item = job({"labels": PLATFORM_LABEL}, suspend=False)
    assert denial(clients[who].create, address(item), item) is None


def test_other_namespaces_are_left_alone(cluster, clients):
    item = ray("RayCluster", CLUSTER)
    assert denial(cluster.plane.api.create, address(item, RELEASE), item) is None


def workers(field, value):
    return [{"op": "add", "path": f"/spec/workerGroupSpecs/0/{field}", "value": value}]


FROZEN = "The spec cannot be changed"
ONE_MORE_GROUP = [{"op": "add", "path": "/spec/workerGroupSpecs/-", "value": WORKERS}]
UPDATES = {
    "own labels": (USER, "batch", {"metadata": {"labels": {"a": "b"}}}, None),
    "an informational annotation": (USER, "batch", {"metadata": {"annotations": {"fairturn.io/reason": "a"}}}, None),
    "the id of an interactive job": (USER, "interactive", {"spec": {"jobId": "a"}}, None),
    "more than that id": (USER, "interactive", {"spec": {"jobId": "a", "suspend": False}}, FROZEN),
    "the id of another job": (USER, "batch", {"spec": {"jobId": "a"}}, FROZEN),
    "resuming": (USER, "batch", {"spec": {"suspend": False}}, FROZEN),
    "resuming by removal": (USER, "batch", {"spec": {"suspend": None}}, FROZEN),
    "a new platform label": (USER, "interactive", {"metadata": {"labels": PLATFORM_LABEL}}, "as they are"),
    "a changed one": (USER, "batch", {"metadata": {"labels": {"fairturn.io/attempt": "2"}}}, "as they are"),
    "a removed one": (USER, "scaled", {"metadata": {"labels": None}}, "as they are"),
    "priority": (USER, "batch", {"metadata": {"annotations": {"fairturn.io/priority": "9"}}}, "read once"),
    "priority removed": (USER, "batch", {"metadata": {"annotations": {"fairturn.io/priority": None}}}, "read once"),
    "an owner afterwards": (USER, "batch", {"metadata": {"annotations": {"fairturn.io/owner": USER}}}, "read once"),
    "a user scales": (USER, "scaled", workers("replicas", 2), FROZEN),
    "the platform resizes": ("fairturn", "scaled", workers("replicas", 3) + workers("maxReplicas", 3), None),
    "the autoscaler scales": ("scaled", "scaled", workers("replicas", 2), None),
    "it names pods to delete": ("scaled", "scaled", workers("scaleStrategy", {"workersToDelete": ["a"]}), None),
    "it has the head's account": ("named", "with-account", workers("replicas", 2), None),
    "its name was cut": (LONG_NAME[-50:], LONG_NAME, workers("replicas", 2), None),
    "it raises its ceiling": ("scaled", "scaled", workers("maxReplicas", 9), FROZEN),
    "it adds a group": ("scaled", "scaled", ONE_MORE_GROUP, FROZEN),
    "it scales another cluster": ("scaled", "with-account", workers("replicas", 2), FROZEN),
}


@pytest.mark.parametrize(("who", "name", "change", "expected"), UPDATES.values(), ids=UPDATES)
def test_what_may_be_changed(clients, existing, who, name, change, expected):
    assert_verdict(denial(clients[who].patch, existing[name], change), expected)


def test_the_old_version_cannot_be_used_to_drop_fields(clients, existing):
    url = existing["batch"].replace("/v1/", "/v1alpha1/")
    assert_verdict(denial(clients[USER].patch, url, {"metadata": {"labels": {"a": "b"}}}), "Use apiVersion ray.io/v1")


def test_a_resumed_job_cannot_be_applied_again_but_can_be_deleted(cluster, clients):
    item = job({"name": "applied"})
    url = f"{address(item)}/applied"
    apply = ("apply", "--validate=false", f"--namespace={NAMESPACE}", "--filename=-")
    cluster.plane.kubectl(*apply, user=USER, input=json.dumps(item))
    clients["fairturn"].patch(url, {"metadata": {"labels": PLATFORM_LABEL}, "spec": {"suspend": False}})

    assert FROZEN in cluster.plane.kubectl(*apply, user=USER, input=json.dumps(item), check=False).stderr

    # It goes only once the garbage collector, which is not exempt, has removed this deletion's finalizer.
    deleting = clients[USER].delete(url, propagationPolicy="Foreground")
    assert "foregroundDeletion" in deleting["metadata"]["finalizers"]
    eventually(lambda: clients[USER].find(url) is None)


def test_a_site_can_make_people_name_themselves(cluster):
    values = {"admissionPolicy": {"namespaceLabelValue": "owners", "requireOwner": True}}
    chart.install_access(
        cluster.plane, [{"name": "text", "namespaces": ["owners-text"], "users": [USER]}], values, release="owners"
    )

    def create(**annotations):
        manifest = json.dumps(job({"namespace": "owners-text", "annotations": annotations}))
        return cluster.plane.kubectl(
            "create", "--dry-run=server", "--filename=-", user=USER, input=manifest, check=False
        )

    assert f"Add the annotation fairturn.io/owner: {USER}." in create().stderr
    assert create(**{"fairturn.io/owner": USER}).returncode == 0
