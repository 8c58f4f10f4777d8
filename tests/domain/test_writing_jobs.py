from dataclasses import replace

import pytest

from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_documents
from fairturn.domain.jobfile import read_job
from fairturn.domain.jobwriter import job_documents, write_documents
from fairturn.domain.redaction import HIDDEN, redacted
from fairturn.domain.shorthand import split_variables
from support.paths import EXAMPLES, RAYJOBS

SPEC = """
name: "on"
entrypoint: "python a.py\\necho 1:30"
runtime_env: {env_vars: {N: 010, EMPTY: ""}, pip: [torch]}
head: {resources: {cpu: 500m}, pools: [cpu]}
workers:
  - {name: submitter, min_replicas: 0, max_replicas: 4, resources: {gpu: 1, memory: 1.5Gi}, same: zone}
  - {replicas: 0, gpu_models: [A100]}
preemptible: false
spot: true
gang: false
secrets: [a, {name: b, path: /b}]
volumes: [{name: c, path: /c, read_only: true}]
"""
FILES = [EXAMPLES / "rayjob.yaml", *(path for path in sorted(RAYJOBS.glob("*.yaml")) if "bad" not in path.name)]


@pytest.mark.parametrize("source", [SPEC, *(path.read_text() for path in FILES)], ids=lambda source: len(source))
def test_a_written_job_reads_back_the_same(source):
    spec = replace(read_job(read_documents(source, [])), quota="q", priority=0, time_limit=90, retries=2, after=("7",))
    again = read_job(read_documents(write_documents(job_documents(spec)), []))
    # Where a privilege was asked for, and which fields were stated, depend on the text.
    textual = {"privileges": (), "cluster_fields": (), "manifest": None}
    assert replace(again, **textual) == replace(spec, **textual)
    assert job_documents(again) == job_documents(spec)


def test_redaction_leaves_names_and_takes_values():
    data = {
        "entrypoint": "HF_TOKEN=s3cret python a.py --api-key 's3cret too' --max-tokens 5 --lr=0.1",
        "runtimeEnvYAML": "env_vars: {A: s3cret}\nworking_dir: https://u:s3cret@h/a.zip?sig=s3cret",
        "runtimeEnv": "s3cret",
        "env": [{"name": "B", "value": "s3cret"}, {"name": "C", "valueFrom": {"secretKeyRef": {"name": "vault"}}}],
        "rayStartParams": {"redis-password": "s3cret"},
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "s3cret"},
        "data": {"a.py": "s3cret"},
        "tolerations": [{"key": "gpu", "value": "yes"}],
    }
    text = write_documents([redacted(data)])
    assert "s3cret" not in text
    for kept in ("--max-tokens 5 --lr=0.1", f"A: {HIDDEN}", "@h/a.zip?", "name: B", "vault", "a.py", "value: 'yes'"):
        assert kept in text


def test_variables_are_read_as_in_a_dotenv_file():
    assert split_variables("# note\r\nexport A='x y'\r\n\r\nB = a=b,c\nC=") == {"A": "x y", "B": "a=b,c", "C": ""}
    for text, message in (("A=1\nB", "line 2"), ("A=1\nA=2", "twice")):
        with pytest.raises(InvalidInput, match=message):
            split_variables(text)
