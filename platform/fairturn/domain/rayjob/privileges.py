"""Finding all that a manifest asks for beyond an ordinary pod."""

from collections.abc import Iterator

from fairturn.domain.fields import Field
from fairturn.domain.privileges import Privilege

# Those of Kubernetes' restricted Pod Security Standard. Claims and Secrets are checked by name.
_PLAIN_VOLUMES = frozenset(
    {
        "configMap",
        "csi",
        "downwardAPI",
        "emptyDir",
        "ephemeral",
        "image",
        "persistentVolumeClaim",
        "projected",
        "secret",
    }
)
_NAMED = {
    "secretName": "secrets",
    "claimName": "volumes",
    "priorityClassName": "priority_classes",
    "ray.io/priority-class-name": "priority_classes",
    "nodeName": "node_names",
    "serviceAccountName": "service_accounts",
    "serviceAccount": "service_accounts",
}
_SECRET_REFERENCES = ("secretRef", "secretKeyRef", "secret", "nodePublishSecretRef")
_SWITCHES = {
    "privileged": "privileged",
    "hostProcess": "privileged",
    "hostNetwork": "host_namespaces",
    "hostPID": "host_namespaces",
    "hostIPC": "host_namespaces",
    "enableIngress": "exposed_services",
}
_FREE_TEXT = ("annotations", "labels", "nodeSelector", "matchLabels", "rayStartParams", "clusterSelector")
_UNCHARGED_ANNOTATIONS = ("gpu-fraction", "gpu-memory", "ray.io/ippr")  # KAI's shared GPUs, and pods that grow
_APPARMOR = "container.apparmor.security.beta.kubernetes.io/"


def read_privileges(document: Field) -> tuple[Privilege, ...]:
    """Goes by the names of fields wherever they are, so that a container in a place added later is covered too."""
    spec = document["spec"]
    templates = (privilege for key in ("rayClusterSpec", "submitterPodTemplate") for privilege in _walk(spec[key]))
    return (*_in_metadata(document["metadata"]), *templates)


def _walk(field: Field) -> Iterator[Privilege]:
    if isinstance(field.node.value, list):
        for item in field.items():
            yield from _walk(item)
    elif isinstance(field.node.value, dict):
        for key, entry in field.entries():
            if key == "metadata":
                yield from _in_metadata(entry)
            elif entry and key not in _FREE_TEXT:
                yield from _named(key, entry)
                yield from _of_the_host(key, entry)
                yield from _unconfined(key, entry)
                yield from _volumes(entry) if key == "volumes" else ()
                yield from _walk(entry)


def _in_metadata(metadata: Field) -> Iterator[Privilege]:
    for key, entry in metadata["labels"].entries():
        if _NAMED.get(key) == "priority_classes":
            yield from _named(key, entry)
    for key, entry in metadata["annotations"].entries():
        if key.startswith(_APPARMOR) and entry.text() == "unconfined":
            yield Privilege.at(entry, "privileged", "appArmorProfile")
        elif key in _UNCHARGED_ANNOTATIONS:
            yield Privilege.at(entry, "uncharged", key)


def _named(key: str, field: Field) -> Iterator[Privilege]:
    if key in _NAMED and field.text() and (_NAMED[key], field.text()) != ("service_accounts", "default"):
        yield Privilege.at(field, _NAMED[key])
    elif key in _SECRET_REFERENCES and isinstance(field.node.value, dict) and field["name"]:
        yield Privilege.at(field["name"], "secrets")
    elif key in ("dataSource", "dataSourceRef"):  # an ephemeral volume can be a copy of a claim
        yield Privilege.at(field["name"], "volumes")
    elif key == "volumeName":  # or be bound to any unclaimed volume
        yield Privilege.at(field, "volume_types", key)
    elif key == "imagePullSecrets":
        yield from (Privilege.at(each["name"], "secrets") for each in field.items())
    elif (key == "resourceClaims" and field.items()) or (key == "collectorOptions" and field["resources"].keys()):
        yield Privilege.at(field, "uncharged", key)


def _of_the_host(key: str, field: Field) -> Iterator[Privilege]:
    if key in _SWITCHES and field.flag():
        yield Privilege.at(field, _SWITCHES[key], key)
    elif key == "hostPort" and field.integer():
        yield Privilege.at(field, "host_ports")
    elif key == "serviceType" and field.text() not in ("", "ClusterIP"):
        yield Privilege.at(field, "exposed_services")
    elif key in ("ingressRules", "egressRules") and field.items():  # KubeRay's NetworkPolicies add to the chart's
        yield Privilege.at(field, "network_rules", key)
    elif key == "headService":
        yield from _of_the_host("serviceType", field["spec"]["type"])
        if field["spec"]["externalIPs"].items():
            yield Privilege.at(field["spec"]["externalIPs"], "exposed_services", "externalIPs")


def _volumes(field: Field) -> Iterator[Privilege]:
    for volume in field.items():
        for kind, source in volume.entries():
            if kind == "hostPath":
                yield Privilege.at(source["path"], "host_paths")
            elif kind != "name" and kind not in _PLAIN_VOLUMES:
                yield Privilege.at(source, "volume_types", kind)


def _unconfined(key: str, field: Field) -> Iterator[Privilege]:
    if key == "capabilities":
        yield from (Privilege.at(each, "capabilities") for each in field["add"].items())
    elif (
        (key in ("seccompProfile", "appArmorProfile") and field["type"].text() == "Unconfined")
        or (key == "procMount" and field.text() != "Default")
        or (key == "seLinuxOptions" and any(field[part].text() for part in ("type", "user", "role")))
    ):
        yield Privilege.at(field, "privileged", key)
