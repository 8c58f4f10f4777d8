"""How busy each pod's GPUs are, from a Prometheus that scrapes NVIDIA's DCGM exporter."""

from collections import defaultdict
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeAlias
from urllib.parse import unquote

import urllib3

from fairturn.backends.readings import READ_TIMEOUT, NoReading

WINDOW = 60
"""Seconds. A bare metric would repeat a dead exporter's last value for five minutes; a range has none that is older."""

# Unless Prometheus honours the exporter's labels, `pod` is the exporter's own and the workload's is `exported_pod`.
_DEVICE = "namespace, pod, exported_namespace, exported_pod, UUID, GPU_I_ID"


@dataclass(frozen=True, slots=True)
class Activity:
    """Of one GPU or MIG slice over the window, from 0 to 1."""

    mean: float
    peak: float


Devices: TypeAlias = dict[str, Activity]


def _statistic(function: str) -> str:
    """The higher of two metrics: MIG slices have only the second, older cards only the first."""
    whole = f'{function}_over_time(DCGM_FI_DEV_GPU_UTIL{{GPU_I_ID=""}}[{WINDOW}s]) / 100'
    engine = f'label_replace({function}_over_time(DCGM_FI_PROF_GR_ENGINE_ACTIVE[{WINDOW}s]), "of", "engine", "", "")'
    return f'label_replace(max by ({_DEVICE}) ({whole} or {engine}), "statistic", "{function}", "", "")'


QUERY = f"{_statistic('avg')} or {_statistic('max')}"


def read_gpus(url: str) -> dict[tuple[str, str], Devices]:
    """By namespace and pod, in one request."""
    found: dict[tuple[str, str, str], dict[str, float]] = defaultdict(dict)
    try:
        for series in _ask(url)["data"]["result"]:
            labels, value = series["metric"], float(series["value"][1])
            prefix = "exported_" * ("exported_pod" in labels)
            namespace = labels.get(f"{prefix}namespace") or labels.get("namespace", "")
            device = f"{labels.get('UUID', '')}/{labels.get('GPU_I_ID', '')}"
            if 0 <= value <= 1:  # not NaN, nor one of DCGM's huge stand-ins for "no value"
                values = found[namespace, labels.get(f"{prefix}pod", ""), device]
                values[labels["statistic"]] = max(value, values.get(labels["statistic"], 0))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise NoReading("Prometheus's answer cannot be read") from error
    pods: dict[tuple[str, str], Devices] = defaultdict(dict)
    for (namespace, pod, device), values in found.items():
        if values.keys() == {"avg", "max"}:
            pods[namespace, pod][device] = Activity(values["avg"], values["max"])
    return dict(pods)


def _ask(url: str) -> Any:
    """No message holds the address, which may have a password in it."""
    try:
        address = urllib3.util.parse_url(url)
        headers = urllib3.make_headers(accept_encoding=True, basic_auth=address.auth and unquote(address.auth))
        with urllib3.PoolManager(headers=headers, retries=False, timeout=urllib3.Timeout(total=READ_TIMEOUT)) as pool:
            query = {"query": QUERY, "timeout": f"{READ_TIMEOUT}s"}
            response = pool.request("GET", f"{address._replace(auth=None)}/api/v1/query", fields=query)
    except urllib3.exceptions.HTTPError as error:
        raise NoReading("Prometheus did not answer") from error
    if response.status != HTTPStatus.OK:
        raise NoReading(f"Prometheus answered {response.status}")
    return response.json()
