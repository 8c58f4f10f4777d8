"""A RayJob as the watcher would find it in the demo's intern-text namespace."""

from apps.jobs.adoption import Arrival
from fairturn.domain.metadata import PREFIX


def arrival(name, *, is_running=False, entrypoint="true", **annotations):
    container = {"name": "ray", "image": "ray", "resources": {"requests": {"cpu": "1"}}}
    cluster = {"headGroupSpec": {"template": {"spec": {"containers": [container]}}}}
    annotations = {PREFIX + key: value for key, value in annotations.items()}
    manifest = {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "metadata": {"name": name, "namespace": "intern-text", "annotations": annotations},
        "spec": {"entrypoint": entrypoint, "shutdownAfterJobFinishes": True, "rayClusterSpec": cluster},
    }
    return Arrival(f"uid-{name}", 1, manifest, "intern-text", is_running)
