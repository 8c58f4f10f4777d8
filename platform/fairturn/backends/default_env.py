"""A department's variables, where setting them on a container would not do. The job's own always win."""

import json
from dataclasses import replace

from fairturn.backends.base import Launch
from fairturn.domain.jobspec import JobSpec

CONFIG_MAP = "the department's env"
"""A name that none of the job's own can have. Each attempt's ConfigMaps are renamed."""

# Without it, Ray fails a driver whose `ray.init` sets a variable that its job's runtime environment has.
_DRIVER_WINS = {"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}


def with_default_env(launch: Launch, *, on_kubernetes: bool) -> Launch:
    job, env = launch.spec, launch.pod_defaults.get("env")
    if not env:
        return launch
    if not on_kubernetes or (job.manifest and job.manifest["spec"].get("clusterSelector")):
        job = _in_runtime_env(job, _DRIVER_WINS | env)  # its code runs in no pod of its own
    elif _reads_whole_sources(job) and not launch.target.adopted:
        # A container's `env` beats its `envFrom`, so only another source can give way to the job's.
        job = replace(job, config_maps={**job.config_maps, CONFIG_MAP: {"data": dict(env)}})
    return replace(launch, spec=job)


def _in_runtime_env(job: JobSpec, env: dict[str, str]) -> JobSpec:
    job = replace(job, runtime_env={**job.runtime_env, "env_vars": env | job.runtime_env.get("env_vars", {})})
    if job.manifest is None:
        return job
    # It is then written afresh.
    spec = {key: value for key, value in job.manifest["spec"].items() if key != "runtimeEnvYAML"}
    return replace(job, manifest={**job.manifest, "spec": spec})


def _reads_whole_sources(job: JobSpec) -> bool:
    return any(not secret.path for secret in job.secrets) or '"envFrom"' in json.dumps(job.manifest)
