"""Growing and shrinking a running RayCluster, which the RayJob's controller leaves alone."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from http import HTTPStatus

from fairturn.backends.base import GroupSize, Size, Target
from fairturn.backends.kuberay.api import PODS, RAYCLUSTERS, Api, Json, Refused
from fairturn.backends.kuberay.objects import Meta, Pod
from fairturn.domain.jobspec import worker_group
from fairturn.domain.metadata import ATTEMPT, SIZE

SETTLES_IN = 2
"""Seconds in which the operator may still be making pods for the size before."""


def resize(api: Api, target: Target, wanted: Callable[[], Size]) -> int | None:
    """The size is read after the cluster, and written only if that is unchanged, so an older size never wins."""
    ours = {"labelSelector": f"{ATTEMPT}={target.name}"}
    clusters = api.items(RAYCLUSTERS.path(target.namespace), **ours)
    if (cluster := next((each for each in clusters if not Meta.of(each).is_deleted), None)) is None:
        return None
    size = wanted()
    pods = [pod for pod in map(Pod.of, api.items(PODS.path(target.namespace), **ours)) if pod.is_live]
    annotations = cluster["metadata"].get("annotations") or {}
    version, _, written_at = annotations.get(SIZE, "").partition(" at ")
    age = abs(time.time() - int(written_at) / 1000) if written_at.isdigit() else math.inf
    changes, fits = [], True
    for index, group in enumerate(cluster["spec"].get("workerGroupSpecs", ())):
        if granted := size.groups.get(name := worker_group(group["groupName"])):
            own = [pod for pod in pods if pod.group == name]
            fits &= not _surplus([pod for pod in own if age < size.patience or not pod.meta.is_deleted], granted)
            fields = _fields(group, granted, own, autoscales=bool(cluster["spec"].get("enableInTreeAutoscaling")))
            changes += [_set(f"/spec/workerGroupSpecs/{index}/{key}", value) for key, value in fields.items()]
    if version == str(size.version) and not changes:
        return size.version if fits and age >= SETTLES_IN else None
    changes += [
        _set("/metadata/resourceVersion", cluster["metadata"]["resourceVersion"]),
        _set("/metadata/annotations", annotations | {SIZE: f"{size.version} at {int(time.time() * 1000)}"}),
    ]
    try:
        api.call("PATCH", RAYCLUSTERS.path(target.namespace, cluster["metadata"]["name"]), changes)
    except Refused as refusal:
        if refusal.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND):
            raise
    return None


def _fields(group: Json, granted: GroupSize, pods: Sequence[Pod], *, autoscales: bool) -> Json:
    """Those that must change. With an autoscaler, lower numbers alone would remove no pod."""
    replicas = min(group.get("replicas", 0), granted.pods) if autoscales else granted.pods
    fields: Json = {"replicas": replicas, "maxReplicas": granted.pods}
    named = (group.get("scaleStrategy") or {}).get("workersToDelete") or []
    staying = [pod for pod in pods if not pod.meta.is_deleted and pod.meta.name not in named]
    if surplus := _surplus(staying, granted):
        still_named = [pod.meta.name for pod in pods if pod.meta.name in named]
        fields["scaleStrategy"] = {"workersToDelete": [*still_named, *surplus]}
        if autoscales:  # or the pods would be replaced at once, perhaps on the same nodes
            fields["replicas"] = max(group.get("minReplicas", 0), min(replicas, len(staying) - len(surplus)))
    return {key: value for key, value in fields.items() if group.get(key, 0) != value}


def _surplus(pods: Sequence[Pod], granted: GroupSize) -> list[str]:
    """Those on nodes whose room is wanted back; then, of any that are too many, those with no node, or the newest."""
    left, ranked = Counter(granted.nodes), list[tuple[bool, bool, int, str]]()
    for pod in sorted(pods, key=lambda pod: (pod.meta.created, pod.meta.name)):
        left[pod.node] -= 1
        is_in_the_way = pod.node in granted.vacated and left[pod.node] < 0
        ranked.append((is_in_the_way, not pod.node, len(ranked), pod.meta.name))
    return [name for place, (in_the_way, *_, name) in enumerate(sorted(ranked)) if in_the_way or place >= granted.pods]


def _set(path: str, value: object) -> Json:
    return {"op": "add", "path": path, "value": value}
