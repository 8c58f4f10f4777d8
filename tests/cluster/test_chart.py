"""The chart on a real API server."""

import json

import pytest

from support import chart
from support.cluster.api import path

RELEASE, NAMESPACE = "chart", "chart-text"
DEPARTMENTS = [
    {"name": "text", "namespaces": [NAMESPACE], "users": ["alice"], "groups": ["text"]},
    {"name": "video", "namespaces": ["chart-video"]},
]
VALUES = {"admissionPolicy": {"namespaceLabelValue": RELEASE}}


@pytest.fixture(scope="module")
def plane(cluster):
    chart.install_access(cluster.plane, DEPARTMENTS, VALUES, release=RELEASE)
    return cluster.plane


def rights(plane, namespace, *identity):
    """What RBAC grants in the namespace, beyond what it grants everybody."""
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
    review["spec"] = {"namespace": namespace}
    url = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    answer = plane.kubectl(*identity, "create", f"--raw={url}", "--filename=-", input=json.dumps(review))
    granted = {}
    for rule in json.loads(answer.stdout)["status"]["resourceRules"]:
        for resource in rule["resources"]:
            if not resource.startswith("selfsubject"):
                name = f"metrics of {resource}" if rule["apiGroups"] == ["metrics.k8s.io"] else resource
                granted.setdefault(name, set()).update(rule["verbs"])
    return {resource: " ".join(sorted(verbs)) for resource, verbs in granted.items()}


def test_the_api_server_accepts_every_object_and_its_pods_are_restricted(plane):
    plane.api.patch(
        path("namespaces", name=RELEASE), {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
    )
    values = VALUES | {
        "departments": DEPARTMENTS,
        "image": {"repository": "fairturn", "pullSecrets": ["pull"]},
        "ingress": {"enabled": True, "host": "fairturn.test", "className": "nginx", "tlsSecret": "tls"},
        "extraEnv": [{"name": "PGSSLROOTCERT", "value": "/authority/ca.crt"}],
        "extraVolumes": [{"name": "authority", "secret": {"secretName": "authority"}}],
        "extraVolumeMounts": [{"name": "authority", "mountPath": "/authority"}],
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "networkPolicies": {"enabled": True, "restrictEgress": True, "extraEgress": [{"ports": [{"port": 443}]}]},
        "karpenter": {"enabled": True},
        "prometheusUrl": "http://prometheus.test",
    }
    objects = chart.render(values, release=RELEASE)
    options = ("--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-")
    result = plane.kubectl("apply", *options, input="\n".join(map(json.dumps, objects)))
    assert result.stdout.count("(server dry run)") == len(objects)
    assert sum(each["kind"] == "NetworkPolicy" for each in objects) == len(DEPARTMENTS)


def test_fairturn_writes_only_in_the_departments_namespaces(plane):
    identity = f"--as=system:serviceaccount:{RELEASE}:{RELEASE}"
    everywhere = dict.fromkeys(["nodes", "pods", "events", "rayjobs", "rayclusters"], "list watch")
    everywhere["namespaces"] = "get"
    assert rights(plane, RELEASE, identity) == everywhere
    assert rights(plane, NAMESPACE, identity) == everywhere | {
        "rayjobs": "create delete get list patch watch",
        "rayjobs/status": "patch",
        "rayclusters": "delete get list patch watch",
        "jobs": "delete get",
        "configmaps": "create",
        "pods": "delete list watch",
        "pods/log": "get",
        "metrics of pods": "get list",
    }


def test_people_have_rights_only_in_their_own_department(plane):
    assert rights(plane, "chart-video", "--as=alice", "--as-group=text") == {}
    for identity in (["--as=alice"], ["--as=bob", "--as-group=text"]):
        assert rights(plane, NAMESPACE, *identity) == {
            "rayjobs": "create delete get list patch watch",
            "configmaps": "create delete get list patch",
            "pods": "get list watch",
            "events": "get list watch",
            "services": "get list",
            "pods/log": "get",
            "pods/portforward": "create get",
        }
