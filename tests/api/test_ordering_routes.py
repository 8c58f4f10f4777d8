"""Bulk actions, moving to the front, and the room in quotas and on nodes."""

from functools import partial

import pytest

from apps.jobs import bulk
from support.site import state, token_for

pytestmark = pytest.mark.django_db


@pytest.fixture
def call(client):
    def call(user, route, body=None):
        send = client.get if body is None else partial(client.post, data=body, content_type="application/json")
        return send(f"/api/v1/{route}", headers={"Authorization": f"Bearer {token_for(user)}"})

    return call


def test_a_bulk_action_says_what_was_done_and_what_was_refused(site, call):
    parent, theirs, private = (site.submit(user) for user in (site.intern, site.engineer, site.outsider))
    child = site.submit(site.intern, after=[parent.pk])
    ids = [str(job.pk) for job in (parent, theirs, private, child)]
    too_high = call(site.intern, "jobs/bulk/", {"action": "priority", "priority": 5, "ids": ids[:1]}).json()
    assert (too_high["done"], "above the highest" in too_high["refused"][0]["message"]) == ([], True)
    answer = call(site.intern, "jobs/bulk/", {"action": "cancel", "ids": ids}).json()
    assert answer["done"] == [ids[3], ids[0]]
    assert [(each["id"], each["message"][:15]) for each in answer["refused"]] == [
        (ids[2], "there is no job"),
        (ids[1], "only its submit"),
    ]
    assert [state(job) for job in (parent, theirs, private)] == ["cancelled", "queued", "queued"]
    for route, body in (
        ("", {"action": "cancel"}),
        ("", {"action": "force-release", "ids": ids}),
        ("", {"action": "priority", "ids": ids}),
        ("", {"action": "cancel", "filter": {"stat": "held"}}),
        ("", {"action": "cancel", "filter": {}, "cursor": "x"}),
        ("", {"action": "cancel", "ids": ["1"] * 1001}),
        ("?dry_run=true", {"action": "cancel", "ids": ids}),
    ):
        assert call(site.engineer, f"jobs/bulk/{route}", body).status_code == 400, body
    assert state(theirs) == "queued"


def test_all_that_match_are_changed_in_batches_but_no_later_job(site, call, monkeypatch):
    monkeypatch.setattr(bulk, "MOST_AT_ONCE", 2)
    jobs = [site.submit(user, name="grid") for user in (site.intern, site.engineer, site.intern, site.intern)]
    body = {"action": "hold", "filter": {"q": "grid"}}
    answer = call(site.intern, "jobs/bulk/?dry_run=true", body).json()
    assert (answer["done"], answer["left"], answer["skipped"]) == ([], 3, 1)
    jobs.append(site.submit(site.intern, name="grid"))
    for left in (1, 0):
        answer = call(site.intern, "jobs/bulk/", body | {"cursor": answer["cursor"]}).json()
        assert answer["left"] == left
    assert (answer["cursor"], list(map(state, jobs))) == (None, ["held", "queued", "held", "held", "queued"])


def test_moving_to_the_front_needs_consent_where_it_could_preempt(site, call):
    site.apply("queues: {intern-text: {preempt_lower_priority: true}}")
    running, _, last = site.running(site.intern), site.submit(site.intern), site.submit(site.intern)
    refusal = call(site.engineer, f"jobs/{last.pk}/front/", {})
    assert (refusal.status_code, f"preempt the running job {running.pk} " in refusal.json()["detail"]) == (409, True)
    moved = call(site.engineer, f"jobs/{last.pk}/front/?preempt=true", {}).json()
    assert (moved["position"], moved["priority"]) == (1, 1)


def test_room_in_quotas_and_on_nodes(site, call):
    site.apply(
        "pools: [{name: a, selector: {p: a}, nodes: 11, node: {cpu: 31}},"
        " {name: b, selector: {p: b}, nodes: 1, node: {cpu: 1}, quotas: [group-video]}]"
    )
    own, _ = site.running(site.intern), site.running(site.outsider, cpu=2)
    quotas = {each["name"]: each for each in call(site.intern, "quotas/").json()["results"]}
    assert [(quotas[name]["borrowed"], quotas[name]["free"]) for name in ("intern-text", "algorithm-text")] == [
        ({"cpu": 31}, {"cpu": 9}),
        ({}, {"cpu": 9}),
    ]
    [pool] = call(site.intern, "pools/").json()["results"]
    assert (pool["node_states"], pool["used"]) == ({"full": 1, "busy": 1, "idle": 9}, {"cpu": 33})
    first = call(site.intern, "pools/a/nodes/?limit=10").json()
    assert [(node["fullness"], node["free"], node["jobs"], node["other_jobs"]) for node in first["results"][:2]] == [
        ("full", {"cpu": 0}, [str(own.pk)], 0),
        ("busy", {"cpu": 29}, [], 1),
    ]
    rest = call(site.intern, first["next"].partition("/api/v1/")[2]).json()
    assert ([node["name"] for node in rest["results"]], rest["next"]) == (["a/10"], None)
    assert len(call(site.intern, "pools/a/nodes/?fullness=idle&q=A/1").json()["results"]) == 1
    assert call(site.intern, "pools/b/nodes/").status_code == 404


def test_the_list_is_searched_and_sorted_across_pages(site, call):
    for name in ("grid-b", "other", "grid-a"):
        site.submit(site.intern, name=name)
    first = call(site.intern, "jobs/?q=GRID&mine=true&sort=name&limit=1").json()
    second = call(site.intern, first["next"].partition("/api/v1/")[2]).json()
    assert ([job["name"] for job in first["results"] + second["results"]], second["next"]) == (
        ["grid-a", "grid-b"],
        None,
    )


def test_a_blank_filter_does_not_cancel_every_job(site, api):
    site.submit(site.intern)
    for blank in ({"sweep": ""}, {"user": None}):
        assert api(site.engineer, "POST", "jobs/bulk/", {"action": "cancel", "filter": blank}).status_code == 400
