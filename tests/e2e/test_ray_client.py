"""The real `ray job` command, against the running product and its real Ray."""

import json
import threading

import pytest

from support.ray_client import ray_job, sdk
from support.waiting import eventually

pytestmark = pytest.mark.e2e

TRAIN = """
import os, sys, time
from words import WORD

print("attempt", os.environ["FAIRTURN_ATTEMPT"], "says", WORD, os.environ["RUN"], flush=True)
assert '"commit": "abc"' in os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"]
if os.environ["FAIRTURN_ATTEMPT"] == "1":
    time.sleep(600)
sys.exit(3)
"""


def read_until(process, text):
    seen = ""
    while text not in seen:
        line = process.stdout.readline()
        assert line, seen
        seen += line
    return seen


def test_a_pipeline_waits_in_the_queue_is_preempted_and_gets_its_jobs_result(running, tmp_path):
    url, token = running.client().url, running.client("text-intern").token
    engineers_token = running.client("text-engineer").token
    engineer = sdk(url, "algorithm-text", engineers_token)
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "train.py").write_text(TRAIN)
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "__init__.py").write_text("WORD = 'hello'")

    def ray(verb, *arguments, quota="intern-text"):
        env = {"RAY_JOB_HEADERS": json.dumps({"Authorization": f"Bearer {token}"})}
        with ray_job(tmp_path, verb, "--address", f"{url}/ray/{quota}", *arguments, **env) as process:
            output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output
        return output

    blocker = engineer.submit_job(entrypoint="sleep 600", entrypoint_num_cpus=31)
    eventually(lambda: list(running.client().jobs(state="starting,running")))
    submit = ray_job(
        tmp_path,
        *("submit", "--submission-id", "nightly", "--working-dir", "code", "--entrypoint-num-cpus", 31),
        *("--runtime-env-json", json.dumps({"py_modules": ["words"], "env_vars": {"RUN": "7"}})),
        *("--metadata-json", '{"commit": "abc"}', "--", "python", "train.py"),
        RAY_API_SERVER_ADDRESS=f"{url}/ray/intern-text",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=token,
    )
    watchdog = threading.Timer(300, submit.kill)  # or a line that never came would be waited for without end
    with submit:
        try:
            watchdog.start()
            read_until(submit, "is queued.")
            status = ray("status", "nightly")
            assert ("PENDING" in status, "group-text" in status) == (True, True), status
            headers = json.dumps({"Authorization": f"Bearer {engineers_token}"})
            assert "was stopped" in ray("stop", "--headers", headers, blocker, quota="algorithm-text")
            read_until(submit, "attempt 1 says hello 7")
            owner = engineer.submit_job(entrypoint="true", entrypoint_num_cpus=31)
            output = read_until(submit, "Status message")
            submit.wait(timeout=120)
        finally:
            watchdog.cancel()
            submit.kill()
    assert submit.returncode == 1, output
    told = ("Attempt 1 ended (preempted)", "attempt 2 says hello 7", "'nightly' failed", "exited with code 3")
    assert sorted(told, key=output.index) == list(told)
    assert (engineer.get_job_status(owner), engineer.get_job_info(owner).driver_exit_code) == ("SUCCEEDED", 0)

    followed = ray("logs", "--follow", "nightly")
    assert sorted(told, key=followed.index) == list(told)
    assert "driver_exit_code=3" in ray("list")
    assert "deleted successfully" in ray("delete", "nightly")
    assert sdk(url, "intern-text", token).list_jobs() == []
