"""JSON Schemas of the files that are sent as bodies. They only describe: the domain's readers decide."""

from typing import Any

from fairturn.domain.specfile import MAX_ENTRYPOINT_LENGTH, MAX_REPLICAS
from fairturn.domain.timing import Overlap

Json = dict[str, Any]


def named(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def as_body(schema: Json) -> dict[str, Json]:
    return {"application/json": schema, "application/yaml": schema}


def _of(kind: str | list[str], description: str = "", **rules: Any) -> Json:
    return {"type": kind, **rules} | ({"description": description} if description else {})


def _closed(properties: Json, *required: str, description: str = "") -> Json:
    return _of("object", description, properties=properties, required=list(required), additionalProperties=False)


def _texts(description: str = "") -> Json:
    return _of("array", description, items=_of("string"))


_VALUE = _of(["string", "number", "boolean"])
_NUMBER = _of(["number", "string"])
_REPLICAS = _of("integer", minimum=0, maximum=MAX_REPLICAS)
_PLACEMENT = {
    "resources": named("Resources"),
    "gpu_models": _texts("Any of these will do."),
    "pools": _texts("Any of these will do."),
}
_MOUNT = {"name": _of("string"), "path": _of("string", "An absolute path."), "read_only": _of("boolean")}
_SPEC = {
    "name": _of("string", "By default that of the entrypoint's script.", minLength=1, maxLength=253),
    "quota": _of("string", "A leaf. It may be left out by a user who has only one."),
    "entrypoint": _of("string", "A shell command.", minLength=1, maxLength=MAX_ENTRYPOINT_LENGTH),
    "image": _of("string", "By default the site's."),
    "runtime_env": named("RuntimeEnv"),
    **_PLACEMENT,
    "head": named("Head"),
    "workers": _of("array", items=named("WorkerGroup")),
    "priority": _of("integer", "Higher goes first. By default the role's."),
    "preemptible": _of("boolean", default=True),
    "spot": _of("boolean", "It may run on spot nodes.", default=False),
    "gang": _of("boolean", "Its pods start together or not at all."),
    "time_limit": _of(["string", "number"], "Seconds, or a duration such as 2h."),
    "retries": _of("integer", minimum=0, default=0),
    "after": _of(
        "array", "What must succeed first: job ids, `sweep-ID`, or names in a chain.", items=_of(["string", "integer"])
    ),
    "secrets": _of(
        "array", "Names of Secrets, or where to mount them.", items={"anyOf": [_of("string"), named("Mount")]}
    ),
    "volumes": _of("array", "Each needs its `path`.", items=named("Mount")),
}
_SWEEP, _SCHEDULE = {"sweep": named("SweepParameters")}, {"schedule": named("Timing")}
_JOBS = {
    "jobs": _of("array", items={"anyOf": [named(each) for each in ("JobSpec", "SweepSpec", "RayJob")]}, minItems=1)
}

COMPONENTS = {
    "Resources": _of(
        "object",
        "Kubernetes quantities by resource, such as `cpu: 0.5`, `memory: 32Gi` and `gpu: 1`. One left out is 0.",
        properties=dict.fromkeys(("cpu", "memory", "gpu"), _NUMBER),
        additionalProperties=_NUMBER,
    ),
    "RuntimeEnv": _of(
        "object",
        "Ray's runtime environment, whose other keys are passed on.",
        properties={
            "env_vars": _of("object", additionalProperties=_VALUE),
            "working_dir": _of("string", "An address. For code of your own, give `?upload=`."),
            "py_modules": _texts(),
            "pip": _of(["array", "string", "object"]),
        },
        additionalProperties=True,
    ),
    "Head": _closed(_PLACEMENT),
    "WorkerGroup": _closed(
        {
            "name": _of("string", maxLength=63),
            "replicas": _REPLICAS | {"default": 1},
            "min_replicas": _REPLICAS | {"description": "For an elastic group, in place of `replicas`."},
            "max_replicas": _REPLICAS,
            "same": _of("string", "`zone`, `node` or a node label, whose value its pods share."),
            **_PLACEMENT,
        }
    ),
    "Mount": _closed(_MOUNT, "name"),
    "JobSpec": _closed(
        _SPEC, "entrypoint", description="`resources`, `gpu_models` and `pools` at the top are short for the head's."
    ),
    "RayJob": _of(
        "object",
        "KubeRay's manifest, whose CRD describes the rest. As YAML, its ConfigMaps may follow it.",
        properties={
            "apiVersion": _of("string", examples=["ray.io/v1"]),
            "kind": _of("string", enum=["RayJob"]),
            "metadata": _of("object"),
            "spec": _of("object"),
        },
        required=["kind", "spec"],
        additionalProperties=True,
    ),
    "Range": _closed(dict.fromkeys(("from", "to", "step"), _NUMBER), "from", "to", description="With both ends."),
    "SweepParameters": _closed(
        {
            "grid": _of(
                "object",
                "Each parameter's values.",
                additionalProperties={"anyOf": [_of("array", items=_VALUE, minItems=1), named("Range")]},
            ),
            "rows": _of("array", items=_of("object", additionalProperties=_VALUE), minItems=1),
            "max_running": _of("integer", minimum=1),
        },
        description="A job is made for each of `rows` with each point of `grid`.",
    ),
    "SweepSpec": _closed(_SPEC | _SWEEP, "entrypoint", "sweep"),
    "ChainSpec": _closed(_JOBS, "jobs", description="As YAML, the jobs may instead be documents of their own."),
    "Timing": _closed(
        {
            "name": _of("string"),
            "cron": _of("string", "Five fields, such as `30 2 * * 1-5`."),
            "time_zone": _of("string", default="UTC"),
            "overlap": _of("string", enum=list(map(str, Overlap))),
        }
    ),
    "ScheduledSpec": _closed(_SPEC | _SWEEP | _SCHEDULE, "entrypoint"),
    "ScheduledChain": _closed(_JOBS | _SCHEDULE, "jobs"),
    "SiteFile": _of(
        "object",
        "A site file as `fairturn export` writes it, or an ElasticQuotaTree, a Queue or a ResourcePolicy.",
        additionalProperties=True,
    ),
}

JOB_FILE = {"anyOf": [named("JobSpec"), named("RayJob")]}
SWEEP_FILE = {"anyOf": [named("SweepSpec"), named("RayJob")]}
CHAIN_FILE = {"anyOf": [named(each) for each in ("ChainSpec", "JobSpec", "SweepSpec", "RayJob")]}
SCHEDULE_FILE = {"anyOf": [named(each) for each in ("ScheduledSpec", "ScheduledChain", "RayJob")]}
SITE_FILE = named("SiteFile")
