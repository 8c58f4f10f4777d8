"""What has happened to an attempt's pods that the RayJob's status does not tell: it stays Running through all of it."""

from collections import Counter
from collections.abc import Iterator

from fairturn.backends.base import Observation, Phase, PodState
from fairturn.backends.kuberay.faults import whose
from fairturn.backends.kuberay.objects import Pod
from fairturn.backends.kuberay.sight import Sight
from fairturn.domain.jobspec import HEAD, SUBMITTER

NODE_GRACE = 60
"""Seconds for which a node may be unready before it counts as lost."""

_NODE_IS_GONE = ("DeletionByPodGC", "DeletionByTaintManager", "NodeLost")


def losses(sight: Sight, now: float) -> Iterator[Observation]:
    """Most telling first. Ray carries on without a worker that merely died, and a submitter is replaced."""
    is_finished = sight.rayjob is not None and sight.rayjob.is_finished
    pods = [pod for pod in (*sight.pods, *sight.departed) if pod.group != SUBMITTER]
    sound = Counter(pod.group for pod in sight.live_pods if _is_sound(sight, pod, now))
    # An elastic group carries on without the pods that it has grown by, whoever took them away.
    spare = {group for group, floor in sight.target.floors.items() if sight.target.has_run and sound[group] >= floor}
    pods = [pod for pod in pods if pod.group not in spare]
    for pod in pods:
        yield from _disrupted(sight, pod, now)
    for pod in (*sight.pods, *sight.departed):
        yield from _out_of_memory(sight, pod)
    # Once it has finished, the operator itself takes the cluster down.
    if not is_finished or any(not cluster.meta.is_deleted for cluster in sight.clusters):
        yield from _removed(sight, pods, spare)


def _is_sound(sight: Sight, pod: Pod, now: float) -> bool:
    return bool(pod.node) and not pod.meta.is_deleted and not any(_disrupted(sight, pod, now))


def _disrupted(sight: Sight, pod: Pod, now: float) -> Iterator[Observation]:
    machine = sight.nodes.get(pod.node)
    reason, message = pod.disruption or ("", "")
    if reason in _NODE_IS_GONE or (pod.node in sight.nodes and machine is None):
        yield _node_lost(pod.node, pod.group, "is gone")
    elif machine and pod.is_live and machine.unready_since is not None and now - machine.unready_since >= NODE_GRACE:
        yield _node_lost(pod.node, pod.group, "has stopped answering")
    elif reason == "EvictionByEvictionAPI" and (pod.meta.is_deleted or not pod.is_live):
        yield _drained(pod.node, pod.group) if machine and not machine.node.usable else _evicted(pod, message)
    elif reason and (pod.meta.is_deleted or not pod.is_live):
        yield _evicted(pod, message or reason)


def _out_of_memory(sight: Sight, pod: Pod) -> Iterator[Observation]:
    for container in pod.containers:
        if container.exit_reason == "OOMKilled":
            cause = f"Out of memory: the container {container.name} of {whose(pod.group)} was killed on {pod.node}"
            is_fatal = pod.group == HEAD and container is pod.containers[0]
            yield Observation(Phase.FAILED if is_fatal else Phase.RUNNING, f"{cause}; ask for more memory")


def _removed(sight: Sight, pods: list[Pod], spare: set[str]) -> Iterator[Observation]:
    before = {pod.uid: pod for pod in sight.target.last_seen.pods if pod.group not in (SUBMITTER, *spare) and pod.node}
    gone = [pod for pod in pods if pod.node and (pod.meta.is_deleted or pod in sight.departed)]
    missed: list[PodState | Pod] = [*gone, *(before[uid] for uid in before.keys() - {pod.meta.uid for pod in pods})]
    for pod in missed:
        if (machine := sight.nodes.get(pod.node)) and machine.is_cordoned:
            yield _drained(pod.node, pod.group)
    for pod in missed:
        if pod.group == HEAD:
            yield _head_lost(f"its pod on {pod.node} was deleted")
    for head in (pod for pod in pods if pod.group == HEAD and pod.containers):
        ray, earlier = head.containers[0], before.get(head.meta.uid)
        if sight.target.has_run and (ray.has_ended or (earlier and ray.restarts > earlier.restarts)):
            yield _head_lost(f"it exited with code {ray.exit_code}")


def _node_lost(node: str, group: str, how: str) -> Observation:
    return Observation(Phase.LOST, f"The node {node} was lost, with {whose(group)}: it {how}", lost_group=group)


def _drained(node: str, group: str) -> Observation:
    return Observation(Phase.LOST, f"The node {node} was drained, with {whose(group)}", lost_group=group)


def _evicted(pod: Pod, message: str) -> Observation:
    return Observation(Phase.LOST, f"Kubernetes evicted {whose(pod.group)} from {pod.node}: {message}")


def _head_lost(how: str) -> Observation:
    return Observation(Phase.LOST, f"The Ray head was lost: {how}")
