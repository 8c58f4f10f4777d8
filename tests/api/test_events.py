from importlib import import_module

import pytest
from django.apps import apps

from apps.jobs import control, feed
from apps.jobs.models import Event
from fairturn.domain.states import Outcome
from support.site import end, token_for

pytestmark = pytest.mark.django_db


def test_the_feed_is_scoped_filtered_and_resumed(site, api, django_assert_max_num_queries):
    token = token_for(site.engineer)

    def get(query):
        page = api(token, "GET", f"events/?{query}").json()
        return [(int(event["job"]), event["kind"]) for event in page["results"]], page["cursor"], page["next"]

    first = site.submit(site.intern).pk
    assert get("cursor=now") == ([], "1", None)
    site.submit(site.outsider)
    assert get("cursor=1&wait=60") == ([], "2", None)
    second = site.submit(site.engineer).pk
    control.cancel(actor=site.intern, job_id=first)
    everything = [(first, "submitted"), (second, "submitted"), (first, "cancelled")]
    assert get("limit=2") == (everything[:2], "3", "http://testserver/api/v1/events/?cursor=3&limit=2")
    assert get("limit=2&cursor=3") == (everything[2:], "4", None)
    assert get(f"job={second}")[0] == everything[1:2]
    assert get("quota=intern-text&kind=failed,cancelled")[0] == everything[2:]
    with django_assert_max_num_queries(6):
        assert get("") == (everything, "4", None)

    for query in ("cursor=5", "cursor=-1", "wait=61", "wait=soon", "kind=ended", "quota=none"):
        refusal = api(token, "GET", f"events/?{query}")
        assert (refusal.status_code, refusal.json()["errors"][0]["field"]) == (400, query.partition("=")[0])
    assert api(site.outsider, "GET", f"events/?job={first}").status_code == 404


def test_numbers_are_given_in_batches_and_never_twice(site, monkeypatch, django_assert_num_queries):
    monkeypatch.setattr(feed, "BATCH", 30)
    job = site.submit(site.intern)
    Event.objects.bulk_create(Event(job=job, state=job.state) for _ in range(99))
    with django_assert_num_queries(1):
        assert feed.latest_cursor() == 100
    assert (feed.catch_up(), feed.latest_cursor()) == (100, 100)
    assert list(Event.objects.values_list("number", flat=True)) == list(range(1, 101))
    Event.objects.all().delete()
    site.submit(site.intern)
    assert [event.number for event in feed.read(Event.objects.all(), 100, 10).events] == [101]


def test_events_stored_without_kinds_get_the_ones_that_they_would_get_now(site):
    preempted, failed = site.running(site.intern), site.running(site.outsider)
    control.set_priority(actor=site.admin, job_id=site.submit(site.intern).pk, priority=3)
    end(preempted, Outcome.PREEMPTED)
    end(failed, Outcome.FAILED)
    expected = list(Event.objects.values_list("id", "kind"))
    assert {"submitted", "note", "preempted", "stopping", "queued", "failed"} <= {kind for _, kind in expected}
    Event.objects.update(kind="note")
    import_module("apps.jobs.migrations.0006_earlier_events").give_kinds_and_numbers(apps, None)
    assert list(Event.objects.values_list("number", "kind")) == expected
    assert feed.latest_cursor() == expected[-1][0]
