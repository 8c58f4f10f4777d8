import json
import logging
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from apps.jobs.models import Job
from apps.scheduler import passes, sync
from apps.scheduler.models import Lease
from fairturn.domain.states import Outcome
from fairturn.log_format import JsonFormatter
from support.groups import submit_sweep
from support.site import end, reason, run_pass, token_for

pytestmark = pytest.mark.django_db


@pytest.fixture
def scrape(site, client):
    """Gives a function from a metric's name and some of its labels to the sum of its samples."""
    headers = {"Authorization": f"Bearer {token_for(site.admin, scope='read')}"}

    def read():
        families = text_string_to_metric_families(client.get("/metrics", headers=headers).text)
        samples = [sample for family in families for sample in family.samples]

        def value(name, **labels):
            found = [
                each for each in samples if each.name == f"fairturn_{name}" and labels.items() <= each.labels.items()
            ]
            assert found, (name, labels)
            return sum(each.value for each in found)

        return value

    return read


def test_metrics_need_their_own_token_or_a_site_admins(site, client, monkeypatch):
    def status(secret):
        return client.get("/metrics", headers={"Authorization": f"Bearer {secret}"}).status_code

    assert [client.get("/metrics").status_code, status(""), status("é"), status(token_for(site.engineer))] == [401] * 4
    monkeypatch.setenv("FAIRTURN_METRICS_TOKEN", "for-the-scraper")
    assert [status("for-the-scraper"), status("for-the"), status(token_for(site.admin))] == [200, 401, 200]


def test_metrics_follow_borrowing_preemption_and_recycling_and_outlast_the_jobs(site, scrape):
    assert scrape()("pass_age_seconds") == float("inf")
    borrower = site.submit(site.intern)
    Job.objects.update(submitted_at=timezone.now() - timedelta(minutes=2))
    run_pass()
    metric = scrape()
    text = {"quota": "intern-text", "resource": "cpu"}
    assert [metric("quota_used", **text), metric("quota_borrowed", **text), metric("quota_max", **text)] == [31, 31, 40]
    assert metric("quota_guarantee", path="root/group-text", resource="cpu") == 40

    owner = site.submit(site.engineer)
    run_pass()
    end(borrower)
    run_pass()
    end(owner, Outcome.LOST)
    run_pass()
    metric = scrape()
    assert [metric("jobs", state="queued", quota="algorithm-text"), metric("jobs", state="starting")] == [1, 1]
    assert [metric("wait_seconds_bucket", quota="intern-text", le=le) for le in ("60.0", "300.0", "+Inf")] == [0, 1, 1]
    assert metric("pass_duration_seconds_count") == 4
    assert metric("pass_age_seconds") + metric("watcher_lag_seconds") < float("inf")

    Job.objects.all().delete()
    metric = scrape()
    assert [metric("submissions_total"), metric("admissions_total")] == [2, 3]
    assert [metric("preemptions_total", quota="intern-text"), metric("recycles_total", quota="algorithm-text")] == [
        1,
        1,
    ]


def test_an_autoscaler_is_told_only_of_demand_that_nodes_would_start(site, scrape):
    site.apply("pools: [{name: small, nodes: 1, node: {cpu: 16}}, {name: idle, nodes: 1, node: {cpu: 1}, price: 9}]")
    site.running(site.intern, cpu=16)
    scrape()
    site.submit(site.intern, cpu=10)
    with CaptureQueriesContext(connection) as first:
        scrape()
    queries = len(first)
    for user in (site.intern, site.intern, site.intern, site.outsider):
        site.submit(user, cpu=10)
    with CaptureQueriesContext(connection) as later:
        metric = scrape()
    small = {"pool": "small", "resource": "cpu"}
    # The text department has 24 of its 40 CPUs left, which is two of its four jobs.
    assert [metric("pool_waiting_demand", **small), metric("pool_waiting_demand_within_quota", **small)] == [50, 30]
    assert [metric("pool_waiting_demand", pool="idle"), metric("pool_free", **small)] == [0, 0]
    assert len(later) == queries
    submit_sweep(site.outsider, 20, cap=3)
    metric = scrape()
    assert [
        metric("pool_waiting_demand", resource="cpu"),
        metric("pool_waiting_demand_within_quota", resource="cpu"),
    ] == [70, 33]


def test_a_stalled_scheduler_is_shown_and_a_pass_that_raises_does_not_hide_it(site, client, monkeypatch):
    client.force_login(site.intern)
    assert "The scheduler has not run yet" in client.get("/jobs/").text
    run_pass()
    assert ("scheduler" in client.get("/jobs/").text, client.get("/readyz").text) == (False, "ok\n")

    job = site.submit(site.intern)
    Lease.objects.update(finished_at=timezone.now() - timedelta(minutes=5))
    monkeypatch.setattr(passes, "decide", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_pass()
    sync.mark_fresh()
    stalled = "The scheduler has stalled: no pass has finished for 5 min"
    assert stalled in client.get("/quotas/").text
    assert (client.get("/readyz").status_code, client.get("/readyz").text) == (200, f"ok, but: {stalled}\n")
    assert reason(job) == stalled


def test_a_json_log_line_has_the_jobs_id(site, caplog, django_capture_on_commit_callbacks):
    with caplog.at_level(logging.INFO), django_capture_on_commit_callbacks(execute=True):
        job = site.submit(site.intern, name="quoted")
    line = json.loads(JsonFormatter().format(caplog.records[0]))
    assert (line["job_id"], line["level"]) == (str(job.pk), "info")
    assert line["message"] == f"job {job.pk} (quoted) is queued: Submitted by text-intern"
