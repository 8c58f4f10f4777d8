"""Samples on Kubernetes: one request for each namespace, and one for all GPUs."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from django.utils import timezone

from apps.sizing import idleness
from apps.sizing.containers import accelerators
from apps.sizing.models import Sampling
from fairturn.backends import prometheus
from fairturn.backends.base import PodState
from fairturn.backends.kuberay import metrics
from fairturn.backends.kuberay.api import Api
from fairturn.backends.readings import NoReading
from fairturn.domain.quantities import UNIT

K = TypeVar("K")
V = TypeVar("V")

_NVIDIA = "nvidia.com/"
_OLDEST_READING = 300


class ClusterSampler:
    def __init__(self, kubeconfig: str | None, prometheus_url: str) -> None:
        self._pods = cache(lambda namespace: _tried(metrics.read_pods, _api(kubeconfig), namespace))
        self._gpus = cache(
            lambda: (
                _tried(prometheus.read_gpus, prometheus_url)
                if prometheus_url
                else ({}, "no Prometheus is configured; a site admin can set FAIRTURN_PROMETHEUS_URL")
            )
        )

    def sample(self, row: Sampling) -> None:
        pods = [pod for pod in row.attempt.whereabouts.pods if pod.phase == "Running" and pod.group in row.groups]
        self._sample_containers(row, pods)
        if any(accelerators(group["each"]) for group in row.groups.values()):
            self._sample_gpus(row, [pod for pod in pods if accelerators(row.groups[pod.group]["each"])])

    def _sample_containers(self, row: Sampling, pods: Sequence[PodState]) -> None:
        readings, problem = self._pods(row.attempt.namespace)
        oldest = timezone.now().timestamp() - _OLDEST_READING
        found = [(pod.group, use) for pod in pods if (use := readings.get(pod.name)) and use.at > oldest]
        row.problem = problem or ("" if found else "the metrics API has nothing recent on its pods")
        # A metrics server repeats itself until its next scrape, which may be a minute away.
        newest = max((use.at for _, use in found), default=0)
        if newest <= row.cursor.get("at", 0):
            return
        row.cursor = {"at": newest}
        amounts: dict[tuple[str, str], list[int]] = defaultdict(list)
        for group, use in found:
            for resource, amount in use.containers.get(row.groups[group]["container"], {}).items():
                amounts[group, resource].append(amount)
        for (group, resource), by_pod in amounts.items():
            row.add(group, resource, by_pod)

    def _sample_gpus(self, row: Sampling, pods: Sequence[PodState]) -> None:
        readings, problem = self._gpus()
        if problem:
            row.gpu_problem = problem
            return
        amounts: dict[tuple[str, str], list[int]] = defaultdict(list)
        peaks: dict[str, float] = {}
        held = 0
        for pod in pods:
            asked = accelerators(row.groups[pod.group]["each"])
            devices = readings.get((row.attempt.namespace, pod.name), {})
            held += max(sum(-(-amount // UNIT) for amount in asked.values()), len(devices))
            if devices:
                peaks |= {f"{pod.name}/{device}": activity.peak for device, activity in devices.items()}
                busy = sum(activity.mean for activity in devices.values()) / len(devices)
                for resource in (name for name in asked if name.startswith(_NVIDIA)):
                    amounts[pod.group, resource].append(round(busy * asked[resource]))
        for (group, resource), by_pod in amounts.items():
            row.add(group, resource, by_pod)
        row.gpu_problem = "" if peaks else "Prometheus has no recent metrics from NVIDIA's DCGM exporter for its pods"
        idleness.track(row, peaks, held)


def _tried(read: Callable[..., Mapping[K, V]], *arguments: object) -> tuple[Mapping[K, V], str]:
    try:
        return read(*arguments), ""
    except NoReading as error:
        return {}, str(error)


@cache
def _api(kubeconfig: str | None) -> Api:
    """Not the one that launches use: a timeout makes it back off, and a slow metrics server must not stop those."""
    return Api(kubeconfig)
