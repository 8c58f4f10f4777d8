"""The submitter pod's own command, run as a process against the web process and a real Ray head."""

import hashlib
import random
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import yaml

from fairturn.backends.local.isolation import prepare_environment
from support.cluster import path
from support.manifests import rayjob
from support.ray_client import Follower, sdk
from support.ray_head import own_output, ray_head
from support.site import zipped
from support.waiting import eventually

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def submit_to_ray(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pod")
    with ray_head(folder / "home") as (_, head):
        (folder / "token").write_text(head.token)
        isolated = prepare_environment(Path(sys.executable), folder, folder / "token")

        def run(container):
            env = {each["name"]: each["value"].replace("$$", "$") for each in container["env"]}  # as a kubelet does
            env |= isolated | {"RAY_DASHBOARD_ADDRESS": f"127.0.0.1:{head.port}", "RAY_AUTH_TOKEN": head.token}
            command = [word.replace("$$", "$") for word in container["command"]]
            result = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=180)
            assert result.returncode == 0, result.stdout + result.stderr
            return own_output(result.stdout)

        yield run


def submitter(fairturn, job):
    [pod] = eventually(lambda: fairturn.pods(job, "job-name"))
    return pod["spec"]["containers"][0]


def test_a_job_fetches_100_mb_of_code_and_its_command_reaches_ray_untouched(fairturn, submit_to_ray):
    client, weights = fairturn.client("lab-member"), random.Random(1).randbytes(100 * 10**6)
    upload = client.upload(zipped({"model/weights.bin": weights}))
    digest = "import hashlib; print(hashlib.sha256(open('model/weights.bin', 'rb').read()).hexdigest())"
    spec = {
        "entrypoint": f'python -c "{digest}" && echo "got $WORD"',
        "runtime_env": {"env_vars": {"WORD": "$(echo no) `echo no` $$ \u00e9"}},
    }
    job = client.submit(spec, upload=upload)
    container = submitter(fairturn, job)
    assert f"{hashlib.sha256(weights).hexdigest()}\ngot $(echo no) `echo no` $$ \u00e9\n" in submit_to_ray(container)

    url = yaml.safe_load(next(each["value"] for each in container["env"] if each["name"] == "FAIRTURN_SUBMISSION"))[
        "code"
    ]["url"]
    assert status_of(url.replace("/code.zip", "x/code.zip")) == 404
    assert status_of(url) == 200
    fairturn.finish(job)
    fairturn.reaches(job, "succeeded")
    assert status_of(url) == 404


def test_ray_itself_fetches_the_code_of_a_job_with_no_submitter(fairturn, cluster, submit_to_ray):
    client = fairturn.client("lab-member")
    job = client.submit(rayjob(submissionMode="HTTPMode"), upload=client.upload(zipped({"src/word.txt": "uploaded"})))
    runtime_env = yaml.safe_load(cluster.api.get(path("rayjobs", *fairturn.rayjob(job)))["spec"]["runtimeEnvYAML"])
    stand_in = fairturn.submit(entrypoint="cat src/word.txt", runtime_env=runtime_env)
    assert "\nuploaded" in submit_to_ray(submitter(fairturn, stand_in))


def test_a_manifests_code_and_options_go_through_its_submitter(fairturn, submit_to_ray):
    client = fairturn.client("lab-member")
    manifest = rayjob(entrypoint='cat word.txt; echo "$RAY_JOB_CONFIG_JSON_ENV_VAR"')
    manifest["spec"]["metadata"] = {"run": "nightly"}
    log = submit_to_ray(
        submitter(fairturn, client.submit(manifest, upload=client.upload(zipped({"word.txt": "uploaded"}))))
    )
    assert ("\nuploaded{" in log, '"run": "nightly"' in log) == (True, True)


def test_a_job_from_rays_client_reaches_ray_with_its_code_and_modules(fairturn, submit_to_ray, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "main.py").write_text("import words; print(words.WORD)")
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "__init__.py").write_text("WORD = 'from a module'")
    client = sdk(fairturn.admin.url, "lab", fairturn.client("lab-member").token)
    runtime_env = {"working_dir": str(tmp_path / "code"), "py_modules": [str(tmp_path / "words")]}
    name = client.submit_job(entrypoint="python main.py", runtime_env=runtime_env, entrypoint_num_cpus=2)
    job, follower = fairturn.named("main"), Follower(client, name)
    assert job["demand"]["cpu"] == 2
    assert "\nfrom a module\n" in submit_to_ray(submitter(fairturn, job))

    fairturn.finish(job, "FAILED")
    assert follower.to_the_end().endswith(fairturn.log(job))
    info = client.get_job_info(name)
    assert (info.status, info.driver_exit_code, "Job submission server" in follower.text) == ("FAILED", 1, True)


def status_of(url):
    try:
        with DIRECT.open(url, timeout=60) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code
