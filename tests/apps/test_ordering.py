"""Finding jobs, changing many at once, and the order in a queue."""

from datetime import UTC, datetime, timedelta

import pytest

from apps.audit.models import AuditRecord
from apps.jobs import control, listing, transitions
from apps.jobs.models import Job, Sweep
from apps.scheduler import estimates
from apps.scheduler.backlog import waiting_job
from apps.scheduler.status import StatusReader, draft_status, job_status, job_statuses
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput, NotFound
from fairturn.domain.fields import MAX_INTEGER, read_data
from fairturn.domain.states import State
from support.site import end, reason, run_pass, state

pytestmark = pytest.mark.django_db

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def found(user, size=100, /, **query):
    jobs, cursor = listing.job_page(user, read_data(query), size)
    return jobs + (found(user, size, **query | {"cursor": cursor}) if cursor else [])


def test_filters_search_and_paging_under_every_sort(site):
    users = (site.intern, site.engineer)
    names = ("b", "a:1", "b", "a100", "c", "b")
    jobs = [site.submit(users[n % 2], name=name, priority=n % 3 - 1) for n, name in enumerate(names)]
    site.submit(site.outsider, name="b")
    for n, job in enumerate(jobs):
        ended = {"state": "failed", "ended_at": NOON - timedelta(microseconds=n // 2)} if n < 3 else {}
        Job.objects.filter(pk=job.pk).update(submitted_at=NOON + timedelta(days=n), **ended)
        job.refresh_from_db()
    values = {
        "id": lambda job: job.pk,
        "name": lambda job: job.name.replace(":", "9"),
        "state": lambda job: job.state,
        "user": lambda job: job.user.username,
        "quota": lambda job: job.queue.quota.name,
        "priority": lambda job: job.priority,
        "ended": lambda job: job.ended_at or NOON,
    }
    for sort in listing.SORTS:
        value = values[sort.removeprefix("-")]
        expected = sorted(jobs, key=lambda job, value=value: (value(job), job.pk), reverse=sort.startswith("-"))
        if "ended" in sort:
            expected.sort(key=lambda job: job.ended_at is None)
        if "name" in sort:  # databases collate differently
            expected = found(site.intern, sort=sort)
            assert [job.name[0] for job in expected] == sorted("aabbbc", reverse=sort.startswith("-"))
        assert found(site.intern, 1 if "ended" in sort else 2, sort=sort) == expected, sort
    for query, numbers in (
        ({"q": "A10"}, [3]),
        ({"q": "%"}, []),
        ({"q": f"#{jobs[4].pk}"}, [4]),
        ({"mine": "true", "state": "queued,held"}, [4]),
        ({"mine": "false", "q": "b", "user": ""}, [0, 2, 5]),
        ({"user": "text-engineer", "quota": "algorithm-text"}, [1, 3, 5]),
        ({"quota": "algorithm-video"}, []),
        ({"since": "2026-03-02", "until": "2026-03-03"}, [1, 2]),
        ({"until": "2026-03-02T13:00:00+01:00"}, [0]),
    ):
        assert found(site.intern, sort="id", **query) == [jobs[n] for n in numbers], query
    for query in (
        {"sort": "size"},
        {"since": "0001-01-01T00:00+10:00"},
        {"since": "2026-03-02", "until": "2026-03-01"},
        {"until": "2026-02-30"},
        {"sweep": "9" * 20},
        {"sort": "name", "cursor": "5"},
        {"sort": "priority", "cursor": "5:high"},
    ):
        with pytest.raises(InvalidInput) as refusal:
            found(site.intern, **query)
        assert refusal.value.problem.field == list(query)[-1]


def test_jobs_are_found_by_their_sweep(site):
    inside, _ = site.submit(site.intern), site.submit(site.intern)
    Job.objects.filter(pk=inside.pk).update(
        sweep=(sweep := Sweep.objects.create(name="grid", size=1, user=inside.user, queue=inside.queue))
    )
    assert found(site.intern, sweep=sweep.pk) == [inside]


def test_positions_follow_the_engine_and_the_job_moved_to_the_front_starts_first(site):
    site.change("max_priority: 9", "max_priority: 2")
    running = site.running(site.engineer)
    heavy = [site.submit(site.engineer, priority=priority) for priority in (2, -1, 2)]
    light = [site.submit(site.admin, quota="algorithm-text", priority=priority) for priority in (-1, 2)]
    in_order = [light[1], heavy[0], heavy[2], light[0], heavy[1]]
    order = StatusReader().order
    assert sorted(in_order, key=lambda job: order.of_job(waiting_job(job))) == in_order
    elsewhere = site.submit(site.intern)
    assert [each.position for each in job_statuses([elsewhere, *in_order])] == [1, 1, 2, 3, 4, 5]

    last = heavy[1]
    for actor, refusal in ((site.intern, Forbidden), (site.outsider, NotFound)):
        with pytest.raises(refusal):
            control.move_to_front(actor=actor, job_id=last.pk)
    with pytest.raises(Conflict, match="it is running"):
        control.move_to_front(actor=site.engineer, job_id=running.pk)
    for _ in range(2):
        control.move_to_front(actor=site.engineer, job_id=last.pk)
    last.refresh_from_db()
    assert (last.priority, job_status(last).position) == (3, 1)
    assert AuditRecord.objects.get(action="job.front").detail == "priority from -1 to 3"
    assert last.events.last().message.startswith("Moved to the front of its queue by text-engineer")
    end(running)
    run_pass()
    assert [state(job) for job in in_order] == ["queued"] * 4 + ["starting"]
    control.set_priority(actor=site.admin, job_id=light[0].pk, priority=MAX_INTEGER)
    with pytest.raises(Conflict, match="highest priority that there is"):
        control.move_to_front(actor=site.engineer, job_id=heavy[0].pk)


def test_an_owner_cannot_undo_a_managers_hold(site):
    job, swept = site.submit(site.intern), site.submit(site.intern)
    transitions.move(swept, State.HELD, "Held by text-intern, with the rest of sweep 1")
    control.hold(actor=site.intern, job_id=job.pk)
    assert not Job.objects.filter(control.HELD_BY_A_MANAGER).exists()
    control.release(actor=site.intern, job_id=swept.pk)
    control.hold(actor=site.engineer, job_id=job.pk)
    control.set_priority(actor=site.intern, job_id=job.pk, priority=1)
    assert list(Job.objects.filter(control.HELD_BY_A_MANAGER)) == [job]
    with pytest.raises(Conflict, match="it is held"):
        control.hold(actor=site.intern, job_id=job.pk)
    with pytest.raises(Forbidden, match="held by text-engineer, so only a manager"):
        control.release(actor=site.intern, job_id=job.pk)
    control.release(actor=site.admin, job_id=job.pk)
    assert state(job) == "queued"


def test_a_reason_counts_a_job_that_is_owed_a_reservation(site):
    site.running(site.intern)
    large, small = site.submit(site.intern), site.submit(site.intern, cpu=1)
    assert "reserved" not in reason(small)
    Job.objects.filter(pk=large.pk).update(submitted_at=large.submitted_at - timedelta(days=3))
    assert "reserved" in reason(small)


def test_a_draft_can_do_without_the_forecast(site, monkeypatch):
    site.running(site.intern)
    draft = site.submit(site.intern)
    draft.pk = None
    monkeypatch.delattr(estimates, "forecast")
    status = draft_status(draft, forecast=False)
    assert (status.position, status.estimate, "Insufficient quota" in status.reason) == (2, None, True)
