import base64
import json

import pytest
import yaml

from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_documents
from fairturn.domain.jobfile import read_job
from fairturn.domain.jobspec import JobSpec
from fairturn.domain.resources import as_numbers
from support.paths import RAYJOBS

GPU = "nvidia.com/gpu"


def read(text, warnings=None):
    return read_job(read_documents(text, [] if warnings is None else warnings))


def pod(requests=None, **more):
    return {"spec": {"containers": [{"name": "ray", "resources": {"requests": requests or {"cpu": 1}}}], **more}}


def manifest(head=None, workers=(), metadata=None, **spec):
    cluster = {"headGroupSpec": {"template": head or pod()}, "workerGroupSpecs": list(workers)}
    spec = {"entrypoint": "python a.py", "rayClusterSpec": cluster} | spec
    return yaml.safe_dump(
        {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata or {"name": "a"}, "spec": spec}
    )


@pytest.mark.parametrize(
    ("name", "demand"),
    [
        ("added-containers", {"cpu": 3, "machines": 2, "memory": 1820327936}),
        ("costly-submitter", {"cpu": 9, "machines": 1, GPU: 8}),
        ("several-groups", {"cpu": 19.5, "machines": 14, "memory": 17610612736, GPU: 2}),
        ("sidecars-and-init", {"cpu": 5, "machines": 1, "memory": 5368709120}),
        ("thirty-workers-and-code", {"cpu": 31, "machines": 31}),
    ],
)
def test_demand_of_manifests(name, demand):
    job = read((RAYJOBS / f"{name}.yaml").read_bytes())
    assert as_numbers(job.demand) == demand | {"jobs": 1}
    assert JobSpec.from_stored(json.loads(json.dumps(job.to_stored()))) == job


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bad-min-above-max", r"line 9: .*minReplicas, 4, is above maxReplicas, 2"),
        ("bad-misspelt-field", r"line 8: .*workerGroupSpec: unknown field; did you mean 'workerGroupSpecs'"),
        ("bad-negative-cpu", r"line 7: .*requests\.cpu: '-30' is negative"),
        ("bad-unit", r"line 7: .*memory: '8GB' has an unknown unit"),
    ],
)
def test_bad_manifest_files(name, message):
    with pytest.raises(InvalidInput, match=message):
        read((RAYJOBS / f"{name}.yaml").read_bytes())


WORKER = {"groupName": "w", "replicas": 1, "template": pod()}
OVER_LIMIT = {"spec": {"containers": [{"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}}]}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (manifest(workers=[WORKER, WORKER]), "'w' is used twice"),
        (manifest(workers=[WORKER | {"numOfHosts": 0}]), "numOfHosts: must be between 1"),
        (manifest(workers=[WORKER | {"replicas": "${N}"}]), "replicas: '\\${N}' is an unfilled placeholder"),
        (manifest(workers=[WORKER | {"replicas": 2**31 - 1}]), "the most is 1,000,000"),
        (manifest(head=OVER_LIMIT), "the cpu request, 2, is above its limit, 1"),
        (manifest(head={"spec": {"containers": [{"resource": {}}]}}), "did you mean 'resources'"),
        (manifest(head={"spec": {"containers": []}}), "at least one container"),
        (manifest(head={"spec": {"containers": [{"resources": {"limtis": {}}}]}}), "did you mean 'limits'"),
        (manifest(metadata={"name": "a", "lables": {}}), "did you mean 'labels'"),
        (manifest(head=pod({"memroy": "1Gi"})), "no resource 'memroy'; did you mean 'memory'"),
        (manifest(head=pod({"gpu": 8}, resources={"requests": {"gpu": 0}})), "cannot be set for a whole pod"),
        (manifest(entrypoint=None), "spec.entrypoint: is required"),
        (manifest(rayClusterSpec=None), "needs a rayClusterSpec or a clusterSelector"),
        (manifest(submissionMode="HttpMode"), "not a submission mode"),
        (manifest(runtimeEnvYAML="pip: [a"), "runtimeEnvYAML: inside it, line 1: not valid YAML"),
        (manifest() + "---\n" + manifest(), "holds 2 jobs"),
        ("kind: Deployment\n", "expected a RayJob or a job spec, found a Deployment"),
        ("name: a\n", "entrypoint: is required"),
        ("entrypoint: x\nprioriti: 1\n", "line 2: prioriti: unknown field; did you mean 'priority'"),
        ("entrypoint: x\nresources: {cpu: 0,5}\n", "a comma splits this number"),
        ("entrypoint: x\nresources: {gpu: 1, nvidia.com/gpu: 2}\n", "a second time"),
        ("entrypoint: x\nresources: {jobs: 0}\n", "cannot be requested"),
        ("entrypoint: x\nresources: {cpu: 1}\nhead: {resources: {cpu: 2}}\n", "only one of the two"),
        ("entrypoint: x\nworkers: [{replicas: -1}]\n", r"workers\[0\].replicas: must be between 0"),
        ("entrypoint: x\nruntime_env: {envvars: {A: b}}\n", "did you mean 'env_vars'"),
        ("entrypoint: x\nruntime_env: {pip: 3}\n", "pip: expected a list of packages"),
        ("entrypoint: x\ntime_limit: 1:30:00\n", "not a duration"),
        ("entrypoint: x\npriority: 99999999999\n", "priority: must be between"),
        ('entrypoint: x\nname: "a\\nb"\n', "one line"),
    ],
)
def test_bad_jobs_name_the_field(text, message):
    with pytest.raises(InvalidInput, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "demand"),
    [
        (
            manifest(head=pod({"cpu": 1, "gpu": 1}, resources={"requests": {"cpu": 4}})),
            {"cpu": 4, GPU: 1, "machines": 1},
        ),
        (
            manifest(head=pod(resources={"limits": {"cpu": 4, "memory": "1G"}})),
            {"cpu": 1, "memory": 1e9, "machines": 1},
        ),
        (manifest(clusterSelector={"ray.io/cluster": "c"}, entrypointNumGpus=0.5), {GPU: 0.5}),
        (manifest(submissionMode="HTTPMode", submitterPodTemplate=pod({"cpu": 8})), {"cpu": 1, "machines": 1}),
        (manifest(submissionMode="InteractiveMode", entrypoint=None), {"cpu": 1, "machines": 1}),
        ("entrypoint: x\n", {"machines": 1}),
        ("entrypoint: x\nworkers: [{replicas: 3, resources: {cpu: 0.1}}]\n", {"cpu": 0.3, "machines": 4}),
    ],
)
def test_demand(text, demand):
    assert as_numbers(read(text).demand) == demand | {"jobs": 1}


def test_a_manifest_gives_its_quota_limits_and_runtime_environment():
    metadata = {"generateName": "a-", "namespace": "ns", "labels": {"quota.scheduling.alibabacloud.com/name": "q"}}
    old_style = base64.b64encode(b'{"env_vars": {"N": 3}, "pip": ["x"]}').decode()
    job = read(manifest(metadata=metadata, runtimeEnv=old_style, activeDeadlineSeconds=60, backoffLimit=2))
    assert (job.name, job.namespace, job.quota, job.time_limit, job.retries) == ("a", "ns", "q", 60, 2)
    assert job.runtime_env == {"env_vars": {"N": "3"}, "pip": ["x"]}


def test_doubtful_parts_only_warn():
    warnings = []
    read(
        "kind: Service\n---\n" + manifest(metadata={"name": "${JOB}"}, somethingNew=1, submitterPodTemplate=pod()),
        warnings,
    )
    assert [warning.field for warning in warnings] == [
        "kind",
        "spec.somethingNew",
        "spec.submitterPodTemplate.spec.restartPolicy",
        "metadata.name",
    ]


def test_config_maps_become_mounted_files():
    text = (RAYJOBS / "thirty-workers-and-code.yaml").read_text()
    assert read(text).mounted_files == {"/code": {"main.py": 'print("hello")\n'}}
    one_file = text.replace("mountPath: /code", "mountPath: /app/run.py, subPath: main.py")
    assert read(one_file).mounted_files == {"/app": {"run.py": 'print("hello")\n'}}
    with pytest.raises(InvalidInput, match="has no key 'mian"):
        read(text.replace("{name: job-code}}]", "{name: job-code, items: [{key: mian.py, path: a.py}]}}]"))
    with pytest.raises(InvalidInput, match="below its folder"):
        read(text.replace("  main.py: |", "  ../main.py: |"))
