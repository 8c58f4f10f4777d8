from datetime import datetime

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.jobs import logs
from apps.jobs.models import Job
from fairturn.backends.base import LogPiece
from fairturn.domain.states import Outcome
from support.paths import RAYJOBS
from support.site import attempt_of, end, run_pass, token_for, zipped

pytestmark = pytest.mark.django_db

SPEC = {"name": "train", "entrypoint": "python train.py", "resources": {"cpu": 31.5, "memory": "1Gi"}}


def test_a_spec_becomes_a_job(site, api):
    run_pass()
    response = api(site.engineer, "POST", "jobs/", SPEC)
    job = response.json()
    assert (response.status_code, response["Location"]) == (201, f"/api/v1/jobs/{job['id']}/")
    assert job == job | {
        "id": str(Job.objects.get().pk),
        "name": "train",
        "state": "queued",
        "quota": "algorithm-text",
        "queue": "root-group-text-algorithm-text-algorithm-text",
        "priority": 2,
        "demand": {"cpu": 31.5, "memory": 2**30, "machines": 1, "jobs": 1},
        "position": 1,
        "estimated_start": job["estimate"]["made_at"],
        "attempts": [],
    }
    run_pass()
    [attempt] = api(site.engineer, "GET", f"jobs/{job['id']}/").json()["attempts"]
    assert (attempt["ended_at"], attempt["outcome"]) == (None, None)
    assert datetime.fromisoformat(attempt["started_at"]) == attempt_of(Job.objects.get()).started_at


def test_a_manifest_with_a_quota_and_an_upload(site, api):
    upload = api(site.intern, "POST", "uploads/", zipped({"a.py": ""}), "application/zip").json()["id"]
    manifest = (RAYJOBS / "thirty-workers-and-code.yaml").read_text().encode("utf-16")
    job = api(site.intern, "POST", f"jobs/?quota=intern-text&upload={upload}&priority=1", manifest).json()
    assert (job["quota"], job["priority"], job["demand"]["cpu"]) == ("intern-text", 1, 31)
    assert Job.objects.get().upload.digest == upload


def test_a_dry_run_says_how_the_job_would_stand(site, api):
    site.running(site.engineer)
    site.submit(site.engineer)
    response = api(site.engineer, "POST", "jobs/?dry_run=true", SPEC)
    assert (response.status_code, response.json()["id"], response.json()["position"]) == (200, None, 2)
    assert response.json()["reason"].endswith("request 31.5, max 40, used 31")
    assert Job.objects.count() == 2


def test_a_repeated_key_gives_the_same_job(site, api):
    answers = [
        api(site.intern, "POST", "jobs/", body, **{"Idempotency-Key": "k"})
        for body in (SPEC, SPEC, SPEC | {"name": "b"})
    ]
    assert [answer.status_code for answer in answers] == [201, 201, 409]
    assert answers[0].json()["id"] == answers[1].json()["id"]


@pytest.mark.parametrize(
    ("route", "body", "status", "field", "line"),
    [
        ("jobs/", (RAYJOBS / "bad-misspelt-field.yaml").read_text(), 400, "spec.rayClusterSpec.workerGroupSpec", 8),
        ("jobs/", "entrypoint: x\n  oops: [", 400, None, 2),
        ("jobs/", "", 400, None, None),
        ("jobs/", "[1, 2]", 400, None, 1),
        ("jobs/", SPEC | {"resources": {"cpu": 41}}, 400, "resources", None),
        ("jobs/", SPEC | {"resources": {"cpu": float("nan")}}, 400, "resources.cpu", None),
        ("jobs/", SPEC | {"name": "a\0b"}, 400, None, None),
        ("jobs/", SPEC | {"quota": "nowhere"}, 400, "quota", None),
        ("jobs/?quota=algorithm-text", SPEC, 403, "quota", None),
        ("jobs/?quota=%00", SPEC, 400, None, None),
        ("jobs/?dryrun=true", SPEC, 400, "dryrun", None),
        ("jobs/?upload=abc", SPEC, 400, "upload", None),
        pytest.param("jobs/", "#" * (6 * 2**20), 413, None, None, id="too large"),
        ("jobs", SPEC, 404, None, None),
        ("uploads/", "", 400, None, None),
    ],
)
def test_bad_input_is_a_problem_document_and_changes_nothing(site, api, route, body, status, field, line):
    response = api(site.intern, "POST", route, body)
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json")
    [error] = response.json()["errors"]
    assert (error["field"], error["line"], response.json()["status"]) == (field, line, status)
    assert not Job.objects.exists()


def test_hold_release_priority_and_cancel(site, api):
    route = f"jobs/{site.submit(site.intern).pk}/"
    steps = [
        ("POST", "release/", "", 409, None),
        ("POST", "cancel/?dry_run=true", "", 400, None),
        ("POST", "hold/", "", 200, "held"),
        ("PATCH", "", {"priority": 2}, 403, None),
        ("PATCH", "", {"priority": "high"}, 400, None),
        ("PATCH", "", {"priority": 1}, 200, "held"),
        ("POST", "release/", "", 200, "queued"),
        ("POST", "cancel/", "", 200, "cancelled"),
        ("POST", "cancel/", "", 409, None),
        ("PATCH", "", {"priority": 0}, 409, None),
    ]
    for method, action, body, status, state in steps:
        response = api(site.intern, method, route + action, body)
        assert (response.status_code, response.json().get("state")) == (status, state), (method, action)
    assert Job.objects.get().priority == 1


def test_lists_are_filtered_and_paged(site, api):
    ids = [str(site.submit(site.intern, cpu=40).pk) for _ in range(4)]
    site.submit(site.outsider)
    run_pass()
    first = api(site.engineer, "GET", "jobs/?state=queued,held&limit=2").json()
    rest = api(site.engineer, "GET", first["next"].partition("/api/v1/")[2]).json()
    assert [(job["id"], job["position"]) for job in first["results"] + rest["results"]] == [
        (ids[n], n) for n in (3, 2, 1)
    ]
    assert rest["next"] is None
    assert len(api(site.admin, "GET", "jobs/?quota=root/group-text/intern-text").json()["results"]) == 4
    assert {api(site.admin, "GET", f"jobs/?{query}").status_code for query in ("state=waiting", "quota=none")} == {400}


def test_logs_by_attempt_and_byte_offset(site, api):
    job = site.submit(site.intern, retries=1)

    def read(query=""):
        response = api(site.intern, "GET", f"jobs/{job.pk}/logs/{query}", Accept="text/plain")
        return response.getvalue() if response.status_code == 200 else response.status_code

    assert read() == b""
    for chunks in ([b"caf\xc3", b"\xa9\0\n"], [b"again"]):
        run_pass()
        for chunk in chunks:
            logs.append(attempt_of(job), LogPiece(chunk))
        end(job, Outcome.FAILED)
    answers = [
        read(query) for query in ("", "?attempt=1", "?attempt=1&offset=3", "?offset=99", "?attempt=3", "?offset=-1")
    ]
    assert answers == [b"again", b"caf\xc3\xa9\0\n", b"\xc3\xa9\0\n", b"", 404, 400]


def test_after_in_a_query_adds_to_the_bodys_and_shows_in_a_dry_run(site, api):
    first, second = (str(site.submit(site.intern).pk) for _ in range(2))
    body = SPEC | {"after": [first], "time_limit": "1h"}
    for query in ("dry_run=true", "dry_run=false"):
        job = api(site.intern, "POST", f"jobs/?after={second}&time_limit=2h&{query}", body).json()
        assert (job["after"], job["time_limit"], job["time_left"]) == ([first, second], 7200, None)
        assert job["reason"].startswith("Waiting for 2 jobs to succeed")
    for after in ("", "99999999"):
        assert (
            api(site.intern, "POST", f"jobs/?dry_run=true&after={after}", SPEC).json()["errors"][0]["field"] == "after"
        )


def test_lists_make_no_query_for_each_dependant(site, api):
    parent, counts = site.running(site.intern, time_limit="1h"), []
    token = token_for(site.intern)  # a user's first token takes one more query to make
    for more in (1, 5):
        for _ in range(more):
            site.submit(site.intern, after=[parent.pk])
        with CaptureQueriesContext(connection) as queries:
            api(token, "GET", "jobs/")
            api(token, "GET", "queues/")
        counts.append(len(queries))
    assert counts[0] == counts[1]
