"""What of a job local Ray can honour."""

from typing import Any

from fairturn.backends.runtime_env import portable, refuse_local_paths, working_dir_notes
from fairturn.domain.errors import InvalidInput
from fairturn.domain.jobspec import JobSpec

_NEEDS_CONTAINERS = ("container", "image_uri")


def review(spec: JobSpec, *, has_code: bool) -> list[str]:
    if not spec.entrypoint:
        raise InvalidInput(
            "is required on local Ray, which has no interactive mode and no submitter pod", field="spec.entrypoint"
        )
    refuse_local_paths(spec.runtime_env, has_code=has_code)
    notes = []
    if spec.cluster_fields:
        notes.append(
            "Local Ray runs the manifest's entrypoint and runtime environment, and charges its pods to the quota. "
            f"Ignored: {', '.join(spec.cluster_fields)}"
        )
    if spec.image:
        notes.append(f"The image {spec.image} is ignored: local Ray runs jobs in Fairturn's own Python environment")
    if spec.mounted_files:
        notes.append(
            f"ConfigMap files mounted at {', '.join(spec.mounted_files)} go to a scratch folder, "
            "and their paths in the entrypoint are changed to match"
        )
    if spec.secrets or spec.volumes:
        notes.append("Secrets and volumes are ignored: local Ray has none")
    if any(group.same for group in spec.groups):
        notes.append("`same` changes only how the job is counted: local Ray runs everything on one machine")
    for key in _NEEDS_CONTAINERS:
        if key in spec.runtime_env:
            notes.append(f"The runtime environment's {key} is ignored: local Ray runs no containers")
    return notes + working_dir_notes(spec.runtime_env, has_code=has_code)


def usable_runtime_env(spec: JobSpec) -> dict[str, Any]:
    """Without what refers to an image."""
    return {key: value for key, value in portable(spec.runtime_env).items() if key not in _NEEDS_CONTAINERS}
