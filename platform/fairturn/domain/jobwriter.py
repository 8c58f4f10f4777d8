"""A job as the file that `jobfile` reads back to the same job."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from fairturn.domain import metadata as keys
from fairturn.domain.durations import format_duration
from fairturn.domain.jobspec import Group, JobSpec, Mount, own_name
from fairturn.domain.resources import amounts_data


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text_node(dumper: _Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "|" if "\n" in text else None)


_Dumper.add_representer(str, _text_node)


def write_documents(documents: Sequence[Mapping[str, Any]]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def job_documents(spec: JobSpec) -> list[dict[str, Any]]:
    """A job spec, or a RayJob and its ConfigMaps."""
    if spec.manifest is None:
        return [_spec_data(spec)]
    config_maps = (
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, **content}
        for name, content in spec.config_maps.items()
    )
    return [_rayjob_data(spec, spec.manifest), *config_maps]


def _spec_data(spec: JobSpec) -> dict[str, Any]:
    head, *workers = spec.groups
    data = {
        "name": spec.name,
        "quota": spec.quota,
        "entrypoint": spec.entrypoint,
        "image": spec.image,
        "runtime_env": dict(spec.runtime_env),
        **_placement_data(head),
        "workers": list(map(_workers_data, workers)),
        "priority": spec.priority,
        "preemptible": None if spec.preemptible else False,
        "spot": spec.spot or None,
        "time_limit": spec.time_limit and format_duration(spec.time_limit),
        "retries": spec.retries or None,
        "after": list(spec.after),
        "gang": spec.gang,
        "secrets": list(map(_mount_data, spec.secrets)),
        "volumes": list(map(_mount_data, spec.volumes)),
    }
    return _stated(data)


def _placement_data(group: Group) -> dict[str, Any]:
    return {"resources": amounts_data(group.resources), "gpu_models": [*group.gpu_models], "pools": [*group.pools]}


def _workers_data(group: Group) -> dict[str, Any]:
    least = "min_replicas" if group.is_elastic else "replicas"
    size = {least: group.replicas, "max_replicas": group.max_replicas or None}
    return _stated({"name": own_name(group.name), **size, **_placement_data(group), "same": group.same})


def _mount_data(mount: Mount) -> dict[str, Any]:
    return _stated({"name": mount.name, "path": mount.path, "read_only": mount.read_only or None})


def _rayjob_data(spec: JobSpec, manifest: Mapping[str, Any]) -> dict[str, Any]:
    """With what was stated beside it, such as its quota, written into it."""
    priority = None if spec.priority is None else str(spec.priority)
    metadata = {
        "name": spec.name,
        "namespace": spec.namespace,
        "labels": _with(manifest["labels"], {keys.QUOTA_LABEL: spec.quota}),
        "annotations": _with(manifest["annotations"], {keys.PRIORITY: priority, keys.AFTER: ",".join(spec.after)}),
    }
    limits = {"activeDeadlineSeconds": spec.time_limit, "backoffLimit": spec.retries or None}
    rayjob = {"metadata": _stated(metadata), "spec": _with(manifest["spec"], limits)}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", **rayjob}


def _with(data: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if key not in changes} | _stated(changes)


def _stated(data: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value not in (None, "", [], {})}
