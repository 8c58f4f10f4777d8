"""Reading the jobs of a file, in either format."""

from collections.abc import Sequence
from dataclasses import replace

from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import Field
from fairturn.domain.jobspec import JobSpec
from fairturn.domain.rayjob.manifest import read_rayjob
from fairturn.domain.specfile import read_job_ids, read_job_name, read_spec, read_time_limit

OVERRIDES = ("quota", "name", "priority", "time_limit", "retries", "after")


def read_jobs(documents: Sequence[Field]) -> list[JobSpec]:
    config_maps = {
        document["metadata"]["name"].text(): document
        for document in documents
        if document["kind"].text() == "ConfigMap"
    }
    jobs = []
    for document in documents:
        kind = document["kind"].text()
        if kind == "RayJob":
            jobs.append(read_rayjob(document, config_maps))
        elif not kind:
            if document["apiVersion"]:
                document["kind"].required()
            jobs.append(read_spec(document))
        elif kind != "ConfigMap":
            document["kind"].warn(f"{kind} is skipped: only RayJobs and their ConfigMaps are read")
    if not jobs:
        kind_field = documents[0]["kind"]
        kind_field.fail(f"expected a RayJob or a job spec, found a {kind_field.text()}")
    return jobs


def read_job(documents: Sequence[Field]) -> JobSpec:
    jobs = read_jobs(documents)
    if len(jobs) > 1:
        raise InvalidInput(f"the file holds {len(jobs)} jobs; submit one at a time")
    return jobs[0]


def overridden(spec: JobSpec, stated: Field) -> JobSpec:
    """With what a request or a form states beside the job. `after` adds to the job's own."""
    return replace(
        spec,
        quota=stated["quota"].text() or spec.quota,
        name=read_job_name(stated["name"]) if stated["name"] else spec.name,
        priority=stated["priority"].integer() if stated["priority"] else spec.priority,
        time_limit=read_time_limit(stated["time_limit"]) or spec.time_limit,
        retries=stated["retries"].integer(spec.retries, least=0),
        after=tuple(dict.fromkeys((*spec.after, *_some_job_ids(stated["after"])))),
    )


def _some_job_ids(field: Field) -> tuple[str, ...]:
    """An empty one is a script's `--after "$ID"` whose first submission failed: this job must not run."""
    if field and not read_job_ids(field):
        field.fail("names no job")
    return read_job_ids(field)
