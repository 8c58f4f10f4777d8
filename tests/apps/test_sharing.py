"""The rules that act over time, on the database."""

from contextlib import closing
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.utils import timezone

from apps.jobs import control, submission
from apps.jobs.models import Allocation, Attempt, Job
from apps.scheduler import estimates, metering
from apps.scheduler.models import Forecast, MeterReading
from apps.scheduler.quota_status import quota_statuses
from apps.scheduler.status import draft_status, job_status
from fairturn.domain.extensions import Extension
from fairturn.domain.fields import read_data
from fairturn.domain.specfile import read_spec
from fairturn.domain.states import Outcome
from fairturn.simulator.apart import Forecaster
from fairturn.simulator.forecast import forecast
from support.site import attempt_of, end, reason, run_pass, state

pytestmark = pytest.mark.django_db

SITE = """
tree:
  name: root
  max: {cpu: 8}
  children:
    - {name: lab, LAB children: [{name: a, A}, {name: b, B}]}
    - {name: shop, children: [{name: secret}]}
queues: QUEUES
departments:
  - name: lab
    quota: lab
    roles: [{name: r, max_priority: 9}]
    members: [{user: ann, role: r}, {user: bob, role: r, BOB}]
  - {name: shop, quota: shop, roles: [{name: r}], members: [{user: cy, role: r}]}
"""


@pytest.fixture
def people(site):
    def configure(more="", **parts):
        text = SITE
        for key, default in {"QUEUES": "{}", "LAB": "", "BOB": "", " A}": "", " B}": ""}.items():
            text = text.replace(key, parts.get(key.strip(" }").lower(), default) + "}" * key.endswith("}"))
        site.apply(text + more)
        return [User.objects.get(username=name) for name in ("ann", "bob", "cy")]

    return configure


def age(job, seconds):
    """As if all that it has done so far had begun so much earlier."""
    earlier = timedelta(seconds=seconds)
    Allocation.objects.filter(attempt__job=job).update(since=F("since") - earlier)
    Attempt.objects.filter(job=job).update(started_at=F("started_at") - earlier, running_at=F("running_at") - earlier)


def status(job):
    return job_status(Job.objects.get(pk=job.pk))


def seconds_until(moment):
    return (moment - timezone.now()).total_seconds()


def test_less_recent_use_goes_first_among_departments_and_among_users(site, people):
    ann, bob, cy = people()
    age(first := site.running(ann, cpu=8, quota="a"), 600)
    anns, bobs, cys = site.submit(ann, cpu=8, quota="a"), site.submit(bob, cpu=8, quota="a"), site.submit(cy, cpu=8)
    assert [status(job).position for job in (anns, bobs)] == [2, 1]
    for ending, following in ((first, cys), (cys, bobs), (bobs, anns)):
        end(ending)
        run_pass()
        assert state(following) == "starting"


def test_a_reading_changes_no_figure_and_old_rows_are_not_read_again(site, people, monkeypatch):
    ann, *_ = people(lab="budget: {cpu: 100, per: month},", more="settings: {half_life: 10}")
    moment = timezone.now().replace(day=15)
    monkeypatch.setattr(timezone, "now", lambda: moment)
    done, running = site.running(ann, cpu=2, quota="a"), site.running(ann, cpu=4, quota="b")
    moment += timedelta(minutes=30)
    end(done)
    moment += timedelta(minutes=30)

    def figures():
        [lab] = [each for each in quota_statuses(ann) if each.node.name == "lab"]
        return lab.budget.spent, round(lab.recent_share, 6)

    assert figures() == ({"cpu": 5}, 0.5)
    metering.take_reading()
    Allocation.objects.filter(attempt__job=done).delete()
    assert (MeterReading.objects.count(), figures()) == (1, ({"cpu": 5}, 0.5))
    moment = (moment + timedelta(days=20)).replace(day=1, hour=2, minute=0, second=0, microsecond=0)
    assert (state(running), figures()) == ("running", ({"cpu": 8}, 0.5))


def test_a_spent_budget_holds_jobs_until_it_renews(site, people, monkeypatch):
    ann, *_ = people(lab="budget: {cost: 1, per: day},", more="pools: [{name: p, nodes: 1, node: {cpu: 8}, price: 4}]")
    moment = timezone.now().replace(hour=9, minute=0, second=0, microsecond=0)
    monkeypatch.setattr(timezone, "now", lambda: moment)
    spender = site.running(ann, cpu=4, quota="a", time_limit="2h")
    moment += timedelta(hours=1)
    job = site.submit(ann, cpu=1, quota="b")
    run_pass()
    assert reason(job) == "Budget(cost) is spent in parent quota root/lab: 1.00 a day, used 2.00; it renews in 14h"
    estimates.refresh(forecast)
    assert status(job).estimate.likely == moment + timedelta(hours=14)
    end(spender)
    moment += timedelta(hours=14)
    run_pass()
    assert state(job) == "starting"


def test_per_user_limits_and_a_members_own(site, people):
    ann, bob, _ = people(lab="per_user: {cpu: 2},", bob="max: {cpu: 5}")
    site.running(ann, cpu=2, quota="a")
    second, bobs = site.submit(ann, cpu=1, quota="b"), site.running(bob, cpu=5, quota="a")
    assert reason(second) == "Insufficient quota(cpu) for user ann in parent quota root/lab: request 1, max 2, used 2"
    assert state(bobs) == "running"
    with pytest.raises(Exception, match="for user bob in parent quota root/lab: request 6, max 5"):
        site.submit(bob, cpu=6, quota="a")


def test_backfill_goes_by_the_time_limit_as_extended(site, people):
    ann, *_ = people(more="settings: {reserve_after: 0}")
    site.running(ann, cpu=6, quota="a", time_limit="1h")
    large, extended = site.submit(ann, cpu=8, quota="a"), site.submit(ann, cpu=1, quota="a", time_limit="10m")
    control.extend(actor=site.admin, job_id=extended.pk, extension=Extension(7200, is_addition=False))
    short = site.submit(ann, cpu=1, quota="a", time_limit="10m")
    run_pass()
    assert [state(job) for job in (large, extended, short)] == ["queued", "queued", "starting"]
    assert "is reserved for a job ahead" in reason(extended)


def test_a_victim_learns_who_preempted_it_as_far_as_it_may_see(site, people):
    ann, bob, cy = people(a="min: {cpu: 8}", queues="{b: {preempt_lower_priority: true}}")
    outsider, low = site.running(cy, cpu=4), site.running(bob, cpu=4, quota="b")
    high = site.submit(ann, cpu=4, quota="b", priority=5, name="urgent")
    run_pass()
    assert attempt_of(low).cause == (
        f"Preempted by job {high.pk} (urgent) of ann: in its queue, priority 5 goes before its own 0"
    )
    end(low, Outcome.PREEMPTED)
    run_pass()
    assert (state(high), Job.objects.get(pk=low.pk).lane.was_preempted) == ("starting", True)
    site.submit(ann, cpu=8, quota="a", name="private")
    run_pass()
    assert attempt_of(outsider).cause == (
        "Preempted by the department lab: it was borrowing room that quota root/lab reclaimed for its guarantee"
    )


def test_a_shared_guarantee_is_kept_across_passes(site, people):
    ann, bob, cy = people(lab="shared_guarantee: true,", a="min: {cpu: 4}", b="min: {cpu: 4}")
    guest, large = site.running(cy, cpu=8), site.submit(ann, cpu=6, quota="a")
    run_pass()
    end(guest, Outcome.PREEMPTED)
    run_pass()
    assert attempt_of(large).shared_by == "lab"
    site.submit(bob, cpu=4, quota="b")
    run_pass()
    assert attempt_of(large).outcome == "preempted"


def test_a_reported_checkpoint_makes_a_job_the_cheaper_victim(site, people):
    ann, _, cy = people(a="min: {cpu: 4}")
    old, young = site.running(cy, cpu=4), site.running(cy, cpu=4)
    age(old, 900)
    age(young, 300)
    Attempt.objects.filter(job=old).update(checkpointed_at=timezone.now())
    site.submit(ann, cpu=4, quota="a")
    run_pass()
    assert [attempt_of(job).outcome for job in (old, young)] == ["preempted", ""]


def test_estimates_go_from_unknown_to_learned_and_go_stale(site, people):
    ann, *_ = people()
    first, second = site.running(ann, cpu=8, quota="a"), site.submit(ann, cpu=8, quota="a")
    third, held = site.submit(ann, cpu=8, quota="a"), site.submit(ann, cpu=8, quota="a")
    assert status(second).estimate.note == estimates.NOT_YET
    estimates.refresh(forecast)
    assert (status(second).estimate.likely, "no time limit" in status(second).estimate.note) == (None, True)

    control.hold(actor=ann, job_id=held.pk)
    age(first, 600)
    end(first)
    run_pass()
    with closing(Forecaster()) as apart:
        estimates.refresh(apart)
        estimates.refresh(apart)
    assert seconds_until(status(third).estimate.likely) == pytest.approx(600, abs=60)
    assert (status(held).estimate.note, status(second).estimate) == ("It is held", None)

    spec = read_spec(read_data({"entrypoint": "true", "quota": "a", "resources": {"cpu": 8}}))
    draft = draft_status(submission.rehearse(actor=ann, submission=submission.Submission(spec)))
    assert (draft.position, seconds_until(draft.estimate.likely)) == (2, pytest.approx(1200, abs=60))

    Forecast.objects.update(made_at=timezone.now() - estimates.STALE_AFTER)
    assert status(third).estimate.likely is None
