"""Notice and grace, through the route that a job's own code calls."""

import json
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from apps.jobs import addresses, attempts, notices
from apps.jobs.models import Attempt
from apps.scheduler import observations
from apps.scheduler.status import job_status, stuck_job_ids
from fairturn import preemption
from fairturn.backends.base import Observation, Phase
from fairturn.domain.states import Outcome
from fairturn.engine.lifecycle import Ending
from fairturn.loopback import HOST, free_ports
from support.site import attempt_of, end, run_pass, state, token_for

pytestmark = pytest.mark.django_db

POD = Client(enforce_csrf_checks=True)


@pytest.fixture
def victim(site, settings):
    settings.FAIRTURN_INTERNAL_URL = "http://testserver"
    site.apply("settings: {grace_period: 1h, stop_timeout: 0.001}")
    job = site.running(site.intern, retries=1)
    Attempt.objects.update(claimed_until=timezone.now(), created=True)
    return job


def address(job, route=notices.ROUTE):
    return addresses.signed_address(route, attempt_of(job))


def ask(job):
    return POD.get(f"{address(job)}/notice").json()


def say(job, what):
    return POD.post(f"{address(job)}/{what}").status_code


def preempt(site):
    owner = site.submit(site.engineer)
    run_pass()
    return owner


def exits(job, phase):
    attempt = attempt_of(job)
    observations.record(attempt, attempts.target(attempt), Observation(phase, "It exited"))


def test_a_victim_is_told_and_keeps_its_room_without_being_stuck(site, victim):
    assert ask(victim) == dict.fromkeys(["reason", "deadline", "seconds_left"]) | {
        "preempted": False,
        "grace_period": 3600,
    }
    owner = preempt(site)
    told, attempt = ask(victim), attempt_of(victim)
    assert (told["preempted"], told["reason"]) == (True, attempt.cause)
    assert 3000 < told["seconds_left"] <= 3600
    assert victim.events.last().message == "Given notice: it has 1h to save its work"

    attempts.stop(attempt, Ending(Outcome.PREEMPTED, "Again"))
    run_pass()
    assert attempt_of(victim).grace_ends_at == attempt.grace_ends_at
    assert (state(victim), state(owner)) == ("stopping", "queued")
    assert (job_status(victim).stuck, stuck_job_ids()) == (False, [])


@pytest.mark.parametrize("why", ["never asked", "not running", "no grace period", "cancelled"])
def test_who_gets_no_grace(site, victim, why):
    assert say(victim, "checkpoint") == 204
    if why != "never asked":
        ask(victim)
    if why == "not running":
        Attempt.objects.update(running_at=None)
    if why == "no grace period":
        site.apply("settings: {grace_period: 0}")
    attempts.stop(attempt_of(victim), Ending(Outcome.CANCELLED if why == "cancelled" else Outcome.PREEMPTED))
    assert (attempt_of(victim).may_run, attempt_of(victim).grace_ends_at) == (False, None)


@pytest.mark.parametrize(
    ("calls", "phase", "outcome"),
    [
        ([], Phase.FAILED, "preempted"),
        ([], Phase.LOST, "preempted"),
        ([], Phase.SUCCEEDED, "succeeded"),
        (["checkpoint"], Phase.SUCCEEDED, "succeeded"),
        (["notice"], Phase.SUCCEEDED, "preempted"),
        (["ready"], Phase.SUCCEEDED, "preempted"),
        (["notice", "finished"], Phase.SUCCEEDED, "succeeded"),
        (["finished", "notice"], Phase.SUCCEEDED, "succeeded"),
        (["notice", "finished"], Phase.FAILED, "preempted"),
    ],
)
def test_what_an_exit_during_the_grace_means(site, victim, calls, phase, outcome):
    ask(victim)
    preempt(site)
    for call in calls:
        assert ask(victim)["preempted"] if call == "notice" else say(victim, call) == 204
    exits(victim, phase)
    assert not attempt_of(victim).may_run
    attempts.close(attempt_of(victim))
    assert (attempt_of(victim).outcome, state(victim)) == (outcome, outcome.replace("preempted", "queued"))
    assert (victim.retries_used, victim.recycles) == (0, 0)


def test_reports_are_stored_and_only_ready_ends_the_grace(site, victim):
    ask(victim)
    assert say(victim, "ready") == 409
    preempt(site)
    events, before = victim.events.count(), timezone.now()
    assert [say(victim, "checkpoint") for _ in range(3)] == [204] * 3
    assert attempt_of(victim).checkpointed_at >= before
    assert (attempt_of(victim).may_run, victim.events.count()) == (True, events)
    assert [say(victim, "ready") for _ in range(2)] == [204] * 2
    assert (attempt_of(victim).may_run, victim.events.count(), ask(victim)["seconds_left"]) == (False, events + 1, 0)
    assert attempt_of(victim).stopping_at < before + timedelta(minutes=30)


def test_an_address_is_shown_to_nobody_and_holds_for_one_open_attempt(site, victim, client):
    url = address(victim)
    client.force_login(site.engineer)
    bearer = {"Authorization": f"Bearer {token_for(site.engineer)}"}
    for page in (client.get(f"/jobs/{victim.pk}/"), client.get(f"/api/v1/jobs/{victim.pk}/", headers=bearer)):
        assert (page.status_code, url.rpartition("/")[2] in page.text) == (200, False)

    other = site.running(site.outsider)
    for wrong in (url.replace(attempt_of(victim).name, attempt_of(other).name), address(victim, "code")):
        assert POD.get(f"{wrong.replace('/code/', '/attempt/')}/notice").status_code == 404
    assert POD.get(f"{url}/checkpoint").status_code == 405
    end(victim, Outcome.PREEMPTED)
    run_pass()
    assert (POD.get(f"{url}/notice").status_code, POD.post(f"{url}/checkpoint").status_code) == (404, 404)
    assert ask(victim)["preempted"] is False


@pytest.mark.parametrize("server_is_away", [False, True], ids=["outside Fairturn", "the server is away"])
def test_the_module_copied_alone_never_crashes_a_job(tmp_path, server_is_away):
    shutil.copy(preemption.__file__, tmp_path)
    env = {"FAIRTURN_ATTEMPT_URL": f"http://{HOST}:{free_ports(1)[0]}/attempt/a/b"} if server_is_away else {}
    calls = "p.notice(), p.report_checkpoint(), p.report_finished(), p.grace_period(), p.checkpoint_folder().is_dir()"
    command = [sys.executable, "-S", "-c", f"import json, preemption as p; print(json.dumps([{calls}]))"]
    result = subprocess.run(command, cwd=tmp_path, env=env | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True)
    assert json.loads(result.stdout) == [None, False, False, 0, True]
    assert "FAIRTURN_CHECKPOINT_DIR is not set" in result.stderr
