"""What each container of a job asks for, and the same job asking for something else."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fairturn.domain.fields import read_data
from fairturn.domain.jobspec import HEAD, SUBMITTER, JobSpec, worker_group
from fairturn.domain.quantities import UNIT
from fairturn.domain.rayjob.manifest import read_rayjob
from fairturn.domain.resources import CPU, Resources, format_amount, is_accelerator

_SPEC_CONTAINER = "ray"


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    requests: Resources
    limits: Resources
    object_store: int = 0
    """The memory that the manifest tells Ray to set aside."""
    is_resizable: bool = True
    """Not if the pod states resources as a whole, which a change to one container would contradict."""


@dataclass(frozen=True, slots=True)
class Change:
    group: str
    container: str
    resource: str
    asked: int
    suggested: int


def containers_of(spec: JobSpec) -> dict[str, list[Container]]:
    """By group, with Ray's own container first. A job on someone else's cluster has none."""
    if spec.manifest is None:
        return {group.name: [Container(_SPEC_CONTAINER, group.resources, group.resources)] for group in spec.groups}
    found = {}
    for group, pod, start in _pods(spec, spec.manifest):
        store = str(_start_params(start).get("object-store-memory", ""))
        store_size = int(store) * UNIT if store.isdecimal() and len(store) < 20 else 0
        found[group] = [
            Container(each.get("name", ""), *_stated(each), store_size, not pod.get("resources"))
            for each in _containers(pod)
        ]
    return found


def accelerators(resources: Resources) -> Resources:
    return {name: amount for name, amount in resources.items() if amount and is_accelerator(name)}


def resized(spec: JobSpec, changes: Sequence[Change]) -> JobSpec:
    if spec.manifest is None:
        wanted = {group.name: dict(group.resources) for group in spec.groups}
        for change in changes:
            wanted[change.group][change.resource] = change.suggested
        return _asking(spec, wanted)
    manifest = copy.deepcopy(dict(spec.manifest))
    for group, pod, start in _pods(spec, manifest):
        for change in (each for each in changes if each.group == group):
            _apply(change, next(each for each in _containers(pod) if each.get("name", "") == change.container), start)
    # What a pod is charged is for the reader to say, as at any submission.
    document = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "resized"}, "spec": manifest["spec"]}
    groups = read_rayjob(read_data(document), {}).groups
    return _asking(replace(spec, manifest=manifest), {group.name: group.resources for group in groups})


def _asking(spec: JobSpec, resources: Mapping[str, Resources]) -> JobSpec:
    return replace(spec, groups=tuple(replace(group, resources=resources[group.name]) for group in spec.groups))


def _apply(change: Change, container: dict[str, Any], start: dict[str, Any]) -> None:
    """A limit that was the request follows it. A higher one is room that the author wanted, and stays."""
    name, text = change.resource, format_amount(change.resource, change.suggested)
    limit = _stated(container)[1].get(name)
    resources = container.setdefault("resources", {})
    resources.setdefault("requests", {})[name] = text
    if limit is not None and (limit == change.asked or limit < change.suggested):
        resources["limits"][name] = text
    if name == CPU and limit in (None, change.asked):
        # KubeRay tells Ray the container's CPUs, and a task that wants more than Ray was told would wait for ever.
        start["rayStartParams"] = {"num-cpus": str(-(-change.asked // UNIT))} | _start_params(start)


def _start_params(start: Mapping[str, Any]) -> dict[str, Any]:
    """Their shape is not checked at submission, and the page of a job that failed for it must still open."""
    return stated if isinstance(stated := start.get("rayStartParams"), dict) else {}


def _pods(spec: JobSpec, manifest: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """The name, pod spec and Ray group spec of each group that is charged."""
    cluster = manifest["spec"].get("rayClusterSpec", {})
    stated = {worker_group(each["groupName"]): each for each in cluster.get("workerGroupSpecs", ())}
    stated[HEAD] = cluster.get("headGroupSpec")
    stated[SUBMITTER] = {"template": manifest["spec"].get("submitterPodTemplate")}
    for group in spec.groups:
        if start := stated.get(group.name):
            yield group.name, start["template"]["spec"], start


def _containers(pod: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [*pod["containers"], *pod.get("initContainers", ())]


def _stated(container: Mapping[str, Any]) -> tuple[Resources, Resources]:
    """Requests and limits. A limit with no request is the request."""
    resources = read_data(container)["resources"]
    limits = resources["limits"].resources()
    return limits | resources["requests"].resources(), limits
