"""Adding a department's defaults to a pod. What is for convenience gives way to the job; what isolates does not."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from fairturn.backends.base import Launch
from fairturn.backends.default_env import CONFIG_MAP
from fairturn.backends.kuberay.api import Json
from fairturn.backends.kuberay.templates import literal
from fairturn.domain.jobspec import SUBMITTER
from fairturn.domain.site.pod_defaults import bits_per_second


def add_defaults(template: Json, group: str, launch: Launch) -> None:
    defaults, pod = launch.pod_defaults, template["spec"]
    if (runtime_class := defaults.get("runtime_class")) and pod.get("runtimeClassName") != runtime_class:
        pod["runtimeClassName"] = runtime_class
        pod.pop("overhead", None)  # Kubernetes refuses any but the class's own
    for direction, limit in defaults.get("bandwidth", {}).items():
        _limit_bandwidth(template.setdefault("metadata", {}).setdefault("annotations", {}), direction, limit)
    # A template that was pasted from a live pod names the default scheduler.
    if "scheduler_name" in defaults and pod.get("schedulerName") in (None, "", "default-scheduler"):
        pod["schedulerName"] = defaults["scheduler_name"]
    for name in defaults.get("image_pull_secrets", ()):
        if {"name": name} not in pod.setdefault("imagePullSecrets", []):
            pod["imagePullSecrets"].append({"name": name})
    if group == SUBMITTER and launch.spec.has_stock_submitter:
        return  # it runs none of the job's code, and a proxy variable would cut it off from the head
    for container in (*pod["containers"], *pod.get("initContainers", ())):
        _add_env(container, launch)
        theirs = [PurePosixPath(mount.get("mountPath", "")) for mount in container.get("volumeMounts", ())]
        for index, volume in enumerate(defaults.get("volumes", ())):
            if not any(map(PurePosixPath(volume["path"]).is_relative_to, theirs)):
                _mount(container, volume, _volume_name(pod, _source(volume), index, group, launch))


def _limit_bandwidth(annotations: Json, direction: str, limit: str) -> None:
    key = f"kubernetes.io/{direction}-bandwidth"
    own = bits_per_second(annotations.get(key, ""))
    if not own or own > (bits_per_second(limit) or 0):
        annotations[key] = limit
    annotations.pop(f"qos.projectcalico.org/{direction}Bandwidth", None)  # Calico would go by this instead


def _add_env(container: Json, launch: Launch) -> None:
    """Ours come first: a later source wins, and a later variable can say $(NAME)."""
    sources = [{"secretRef": {"name": name}} for name in launch.pod_defaults.get("secrets", ())]
    if container.get("envFrom") and CONFIG_MAP in launch.spec.config_maps:
        sources.append({"configMapRef": {"name": CONFIG_MAP}})
    elif env := launch.pod_defaults.get("env"):
        theirs = container.get("env", [])
        taken = {each.get("name") for each in theirs}
        container["env"] = [{"name": name, "value": literal(env[name])} for name in env if name not in taken] + theirs
    if sources:
        container["envFrom"] = sources + container.get("envFrom", [])


def _mount(container: Json, volume: Mapping[str, Any], name: str) -> None:
    mount = {"name": name, "mountPath": volume["path"], "readOnly": volume.get("read_only", False)}
    if "sub_path" in volume:
        mount["subPath"] = volume["sub_path"]
    container.setdefault("volumeMounts", []).append(mount)


def _source(volume: Mapping[str, Any]) -> Json:
    if "claim" in volume:
        return {"persistentVolumeClaim": {"claimName": volume["claim"]}}
    if "host_path" in volume:
        return {"hostPath": {"path": volume["host_path"], "type": "DirectoryOrCreate"}}
    if "nfs" in volume:
        server, _, path = volume["nfs"].partition(":")
        return {"nfs": {"server": server, "path": path}}
    return {"emptyDir": {"sizeLimit": volume["scratch"]}}


def _volume_name(pod: Json, source: Json, index: int, group: str, launch: Launch) -> str:
    """Adds the volume if need be, under a name that no manifest can foresee, and so clash with or mount as it likes."""
    attempt, volumes = launch.target.name, pod.setdefault("volumes", [])
    # One volume for each claim, because a kubelet may never finish mounting two.
    if claim := source.get("persistentVolumeClaim"):
        if group != SUBMITTER and launch.checkpoints and launch.checkpoints.claim == claim["claimName"]:
            return attempt  # the checkpoint folder's, which is added next
        if same := next((each for each in volumes if each.get("persistentVolumeClaim") == claim), None):
            return str(same["name"])
    name = f"{attempt}-{index}"
    if all(each.get("name") != name for each in volumes):
        volumes.append({"name": name, **source})
    return name
