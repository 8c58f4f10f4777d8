"""What managers do to queues, members and time limits."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.audit.models import AuditRecord
from apps.jobs import adoption
from apps.jobs.models import Adoption, Job
from apps.quotas.models import SiteSettings
from apps.quotas.selectors import StoredTree
from apps.scheduler import lease, passes
from fairturn.domain.states import Outcome
from support.arrivals import arrival
from support.site import attempt_of, end, run_pass, state

pytestmark = pytest.mark.django_db

SPEC = {"entrypoint": "true", "resources": {"cpu": 1}}


def last_audit():
    return AuditRecord.objects.order_by("id").values_list("actor", "action", "detail").last()


def test_a_paused_queue_takes_jobs_and_starts_none_until_it_is_resumed(site, api):
    before, version, running = site.export(), SiteSettings.load().version, site.running(site.intern, cpu=1)
    assert api(site.engineer, "POST", "queues/root-group-text-intern-text-intern-text/pause/").json()["paused"]
    assert (SiteSettings.load().version, last_audit()) == (version + 1, ("text-engineer", "queue.pause", ""))
    job = site.submit(site.intern)
    run_pass()
    assert (state(running), state(job)) == ("running", "queued")
    api(site.engineer, "POST", "queues/intern-text/resume/")
    run_pass()
    assert (state(job), site.export()) == ("starting", before)


def test_requeueing_spares_other_queues_and_jobs_that_are_not_preemptible(site, api):
    plain, protected = site.running(site.engineer, cpu=1), site.running(site.engineer, cpu=1, preemptible=False)
    elsewhere = site.running(site.intern, cpu=1)
    assert api(site.engineer, "POST", "queues/algorithm-text/pause/", {"requeue": True}).status_code == 400
    answer = api(site.engineer, "POST", "queues/algorithm-text/pause/?requeue=true").json()
    assert (answer["requeued"], answer["left_running"]) == ([str(plain.pk)], [str(protected.pk)])
    end(plain, Outcome.PREEMPTED)
    run_pass()
    assert [state(job) for job in (plain, protected, elsewhere)] == ["queued", "running", "running"]
    assert (attempt_of(plain).cause, plain.retries_used) == ("Preempted because text-engineer paused its queue", 0)


def test_a_draining_queue_refuses_new_jobs_and_finishes_its_own(site, api):
    def listed():
        queue = api(site.intern, "GET", "queues/").json()["results"][1]
        return queue["jobs_left"], queue["summary"]

    job = site.submit(site.intern)
    assert listed() == (None, "open")
    api(site.engineer, "POST", "queues/intern-text/drain/")
    for route in ("jobs/", "jobs/?dry_run=true"):
        refusal = api(site.intern, "POST", route, SPEC)
        assert (refusal.status_code, "intern-text is draining" in refusal.json()["detail"]) == (409, True)
    run_pass()
    assert listed() == (1, "draining, with 1 job left")
    end(job)
    assert listed() == (0, "drained, with no job left")
    api(site.engineer, "POST", "queues/intern-text/resume/")
    assert api(site.intern, "POST", "jobs/", SPEC).status_code == 201


def test_a_drain_refuses_new_rayjobs_but_not_an_edit_or_one_that_runs(site, api):
    adoption.adopt(arrival("old"), StoredTree())
    api(site.engineer, "POST", "queues/intern-text/drain/")
    adoption.reread(Adoption.objects.get(), replace(arrival("old", entrypoint="edited"), generation=2), StoredTree())
    adoption.adopt(arrival("new"), StoredTree())
    adoption.adopt(arrival("found", is_running=True), StoredTree())
    assert "is draining" in Adoption.objects.get(name="new").refusal
    assert dict(Job.objects.values_list("name", "state")) == {"old": "queued", "found": "starting"}


def test_only_a_departments_managers_manage_it(site, api):
    job, before = site.running(site.intern, time_limit="1h"), site.export()
    for method, route, body in [
        *(("POST", f"queues/intern-text/{verb}/", "") for verb in ("pause", "drain", "resume")),
        ("PATCH", "members/text-intern/", {"max": {"cpu": 99}}),
        ("PATCH", "members/text-intern/?department=text", {"max": {"cpu": 99}}),
        ("PATCH", f"jobs/{job.pk}/", {"time_limit": "2h"}),
    ]:
        assert [api(user, method, route, body).status_code for user in (site.intern, site.outsider)] == [403, 404]
    assert (site.export(), Job.objects.get().time_limit) == (before, 3600)


def test_a_members_limit_is_set_seen_and_cleared(site, api):
    def limits(user):
        return {each["user"]: each["max"] for each in api(user, "GET", "members/").json()["results"]}

    before = site.export()
    api(site.engineer, "PATCH", "members/text-intern/", {"max": {"gpu": 0, "memory": "1Gi"}})
    assert last_audit() == ("text-engineer", "member.limit", "from none to memory 1Gi, nvidia.com/gpu 0")
    assert "max: {memory: 1Gi, nvidia.com/gpu: 0}" in site.export()
    assert limits(site.intern) == {"text-intern": {"memory": 2**30, "nvidia.com/gpu": 0}}
    assert list(limits(site.engineer)) == ["text-engineer", "text-intern"]
    for body in ({}, {"max": {"gpus": 1}}, {"max": {"cpu": -1}}, {"max": 4}, {"role": "boss"}):
        assert api(site.engineer, "PATCH", "members/text-intern/", body).status_code == 400
    assert api(site.engineer, "PATCH", "members/text-intern/", {"max": None}).json()["max"] == {}
    assert site.export() == before


def test_a_member_of_two_departments_has_a_limit_in_each(site, api):
    site.change("user: video-intern", "user: text-intern")
    assert "text and video" in api(site.admin, "PATCH", "members/text-intern/", {"max": None}).json()["detail"]
    assert api(site.outsider, "PATCH", "members/text-intern/", {"max": {"cpu": 2}}).json()["department"] == "video"
    api(site.admin, "PATCH", "members/text-intern/?department=text", {"max": {"cpu": 1}})
    assert [each["max"] for each in api(site.intern, "GET", "members/").json()["results"]] == [{"cpu": 1}, {"cpu": 2}]


def test_a_time_limit_is_extended_and_never_shortened(site, api):
    def patch(job, **change):
        return api(site.engineer, "PATCH", f"jobs/{job.pk}/", change)

    job, unlimited = site.running(site.intern, time_limit="1h"), site.submit(site.intern)
    job.attempts.update(running_at=timezone.now() - timedelta(minutes=50))
    assert patch(job, time_limit=7200).json()["time_limit"] == 7200
    answer = patch(job, time_limit="+30m").json()
    assert (answer["time_limit"], answer["time_left"]) == (9000, pytest.approx(6000, abs=300))
    assert job.events.last().message == "Time limit extended from 2h to 2h30m by text-engineer"
    assert last_audit() == ("text-engineer", "job.extend", "from 2h to 2h30m")
    assert "to add time, write +1h" in patch(job, time_limit="1h", priority=5).json()["detail"]
    assert [patch(job, time_limit=bad).status_code for bad in ("soon", None, "+-1h")] == [400] * 3
    assert (state(job), job.priority) == ("running", 0)
    assert "has no time limit" in patch(unlimited, time_limit="1h").json()["detail"]
    end(job)
    assert patch(job, time_limit="9h").status_code == 409


def test_an_extension_overtakes_a_pass_that_has_decided_to_end_the_job(site, api):
    extended, overdue = (site.running(site.intern, cpu=1, time_limit="1h") for _ in range(2))
    for job in (extended, overdue):
        job.attempts.update(running_at=timezone.now() - timedelta(minutes=61))
    with lease.acquired() as epoch:
        decided = passes.decide()
        api(site.engineer, "PATCH", f"jobs/{extended.pk}/", {"time_limit": "+1h"})
        assert passes.commit(decided, epoch)
    assert (state(extended), attempt_of(overdue).outcome) == ("running", "failed")
