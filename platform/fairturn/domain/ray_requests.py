"""Reading what Ray's client submits."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fairturn.domain import metadata as keys
from fairturn.domain import specfile
from fairturn.domain.errors import did_you_mean, quoted
from fairturn.domain.fields import Field
from fairturn.domain.jobspec import HEAD, RAY_NAMES, Group, JobSpec
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import CPU, GPU, MEMORY, Resources, format_amount, is_accelerator, nonzero

TEMPLATE = f"{keys.PREFIX}template"
IMAGE = f"{keys.PREFIX}image"
TIME_LIMIT = f"{keys.PREFIX}time-limit"
RETRIES = f"{keys.PREFIX}retries"

_SETTINGS = (TEMPLATE, IMAGE, TIME_LIMIT, RETRIES, keys.PRIORITY, keys.PREEMPTIBLE, keys.SPOT)
_AMOUNTS = {"entrypoint_num_cpus": CPU, "entrypoint_num_gpus": GPU, "entrypoint_memory": MEMORY}
_RESERVATIONS = (*_AMOUNTS, "entrypoint_resources", "entrypoint_label_selector")
_INSTALLERS = {"pip", "uv", "conda"}
_MODEL_RESOURCE, _MODEL_LABEL = "accelerator_type:", "ray.io/accelerator-type"
# The client puts it into addresses unescaped.
_SUBMISSION_ID = re.compile(r"(?!\.\.?$)[^/\\?#%\x00-\x1f\x7f-\x9f]{1,253}")


@dataclass(frozen=True, slots=True)
class RayRequest:
    spec: JobSpec
    submission_id: str
    """Empty if none was asked for."""
    metadata: Mapping[str, str]
    runtime_env: Mapping[str, Any]
    """As it was sent, without a template's."""


def read_request(body: Field, find_template: Callable[[str], JobSpec]) -> RayRequest:
    body.mostly(("entrypoint", "submission_id", "job_id", "runtime_env", "metadata", *_RESERVATIONS))
    entrypoint = specfile.read_entrypoint(body["entrypoint"], required=True)
    runtime_env, metadata = specfile.read_runtime_env(body["runtime_env"]), body["metadata"]
    stated_id = body["submission_id"] or body["job_id"]
    rule = "at most 253 characters, and none of / \\ ? # %"
    submission_id = stated_id.matching(_SUBMISSION_ID, rule) if stated_id.text() else ""
    options: dict[str, Any] = {"metadata": metadata.texts_by_key()}
    if metadata[TEMPLATE]:
        spec = _from_template(find_template(metadata[TEMPLATE].required().text()), entrypoint, runtime_env)
        _refuse_if_no_pod_fits(body, spec)
        options |= {key: body[key].data() for key in _RESERVATIONS if body[key]}
    else:
        # Ray is not told to reserve the pod's whole size, which would leave nothing for the job's own tasks.
        spec = JobSpec(specfile.name_from(entrypoint), (_only_pod(body),), entrypoint, runtime_env=runtime_env)
    name = specfile.read_job_name(metadata["job_name"]) if metadata["job_name"].text() else submission_id
    spec = replace(_with_settings(spec, metadata), name=name or spec.name, ray_options=options)
    return RayRequest(spec, submission_id, options["metadata"], runtime_env)


def _from_template(template: JobSpec, entrypoint: str, stated: Mapping[str, Any]) -> JobSpec:
    replaced = _INSTALLERS if _INSTALLERS & stated.keys() else set()  # Ray takes only one of them
    runtime_env = {key: value for key, value in template.runtime_env.items() if key not in replaced} | dict(stated)
    if env_vars := template.runtime_env.get("env_vars", {}) | stated.get("env_vars", {}):
        runtime_env["env_vars"] = env_vars
    spec = replace(template, entrypoint=entrypoint, runtime_env=runtime_env)
    if template.manifest is None:
        return spec
    kept = {key: value for key, value in template.manifest["spec"].items() if key not in ("runtimeEnvYAML", "jobId")}
    return replace(spec, manifest={**template.manifest, "spec": kept | {"entrypoint": entrypoint}})


def _amounts(body: Field) -> Resources:
    return nonzero({name: body[key].quantity() for key, name in _AMOUNTS.items() if body[key]})


def _refuse_if_no_pod_fits(body: Field, template: JobSpec) -> None:
    """Ray would wait for ever for a node with that much."""
    amounts = _amounts(body)
    # A pod that states no CPU or memory still has some, and Ray counts any vendor's GPUs.
    pods = [
        {CPU: UNIT, MEMORY: amounts.get(MEMORY, 0), **own, GPU: sum(own[name] for name in own if is_accelerator(name))}
        for own in (group.resources for group in template.groups if group.replicas or group.is_elastic)
    ]
    if not any(all(pod.get(name, 0) >= amount for name, amount in amounts.items()) for pod in pods):
        asked = ", ".join(f"{format_amount(name, amount)} {name}" for name, amount in amounts.items())
        body["metadata"][TEMPLATE].fail(f"none of its pods has the {asked} that the entrypoint asks for")


def _only_pod(body: Field) -> Group:
    resources, models = {CPU: UNIT, **_amounts(body)}, []
    if 0 < resources.get(MEMORY, 0) < 2**20 * UNIT:
        body["entrypoint_memory"].fail("is in bytes, and no job can run in less than 1Mi")
    own_names = {ray: own for own, ray in RAY_NAMES.items()}
    for name, amount in body["entrypoint_resources"].entries():
        if name.startswith(_MODEL_RESOURCE):
            models.append(name.removeprefix(_MODEL_RESOURCE))
        else:
            one = replace(amount.node, value={own_names.get(name, name): amount.node})
            resources |= specfile.read_requests(Field(one, "entrypoint_resources", body.warnings))
    for label, selector in body["entrypoint_label_selector"].entries():
        if label != _MODEL_LABEL or selector.required().text().startswith("!"):
            selector.fail(f"without a template, only {_MODEL_LABEL} can be selected, as MODEL or in(MODEL,MODEL)")
        models += re.sub(r"^in\(|\)$|,", " ", selector.text()).split()
    return Group(HEAD, 1, resources, gpu_models=tuple(models))


def _with_settings(spec: JobSpec, metadata: Field) -> JobSpec:
    for key, entry in metadata.entries():
        if key.startswith(keys.PREFIX) and key not in _SETTINGS:
            entry.fail(f"unknown setting{did_you_mean(key, _SETTINGS)}")
    if metadata[IMAGE] and spec.manifest:
        metadata[IMAGE].fail(f"the template {quoted(metadata[TEMPLATE].text())} is a RayJob, which has its own images")
    return replace(
        spec,
        image=metadata[IMAGE].text() or spec.image,
        time_limit=specfile.read_time_limit(metadata[TIME_LIMIT]) or spec.time_limit,
        retries=metadata[RETRIES].integer(spec.retries, least=0),
        priority=metadata[keys.PRIORITY].integer() if metadata[keys.PRIORITY] else spec.priority,
        preemptible=metadata[keys.PREEMPTIBLE].flag(spec.preemptible),
        spot=metadata[keys.SPOT].flag(spec.spot),
    )
