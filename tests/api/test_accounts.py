import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User

from apps.accounts import failed_logins, tokens
from support.site import end, state, token_for

pytestmark = pytest.mark.django_db

JOB = {"entrypoint": "true", "resources": {"cpu": 1}}


def status(response):
    return response.status_code


def column(response, key):
    return [row[key] for row in response.json()["results"]]


@pytest.mark.parametrize("who", ["admin", "engineer"])
def test_a_token_limited_to_a_quota_reaches_no_other(site, api, who):
    site.change("quotas: [algorithm-text]", "quotas: [group-text]")
    user = getattr(site, who)
    hidden = site.running(user, name="private", quota="algorithm-text", cpu=1)
    site.submit(user, name="private", quota="algorithm-text")
    inside = site.submit(site.intern)
    site.submit(user, name="private", quota="algorithm-text", after=[inside.pk])
    token = api(user, "POST", "tokens/", {"name": "ci", "quotas": ["root/group-text/intern-text"]}).json()["token"]

    me = api(token, "GET", "me/").json()
    assert (me["quotas"], me["token"]["actions"]) == (["intern-text"], ["read", "submit", "control"])
    for route in ("jobs/", "queues/", "quotas/", "usage/?by=job", "usage/", "events/", "pools/", "idle-gpus/"):
        answer = api(token, "GET", route)
        assert (route, status(answer)) == (route, 200)
        assert not any(word in answer.content for word in (b"private", b"algorithm", b"video"))
    assert column(api(token, "GET", "jobs/"), "id") == [str(inside.pk)]
    assert column(api(token, "GET", f"jobs/{inside.pk}/dependants/"), "id") == []
    assert status(api(token, "POST", f"jobs/{hidden.pk}/cancel/")) == 404
    assert status(api(token, "POST", "jobs/?quota=algorithm-text", JOB)) == 403
    assert status(api(token, "POST", "jobs/", JOB)) == 201
    assert api(token, "PATCH", f"jobs/{inside.pk}/", {"priority": 5}).json()["priority"] == 5
    assert {status(api(token, "GET", route)) for route in ("config/", "members/", "tokens/", "users/")} == {403}
    for route in ("tokens/", "queues/intern-text/pause/", f"jobs/{inside.pk}/force-release/"):
        assert status(api(token, "POST", route, {"name": "wider"})) == 403
    assert User.objects.get(username="admin").is_superuser


def test_a_token_does_only_its_actions_and_makes_none_wider(site, api):
    job = site.submit(site.intern)
    calls = {
        "read": ("GET", "jobs/"),
        "submit": ("POST", "jobs/", JOB),
        "control": ("POST", f"jobs/{job.pk}/hold/"),
        "manage": ("POST", "tokens/", {"name": "child"}),
    }
    for action in calls:
        token = api(site.intern, "POST", "tokens/", {"name": action, "actions": [action]}).json()["token"]
        assert [name for name, call in calls.items() if status(api(token, *call)) != 403] == [action]
        assert api(token, "GET", "me/").json()["token"]["name"] == action
    assert api(token, "POST", "tokens/", {"name": "child", "scope": "write"}).json()["actions"] == ["manage"]
    for wider in ({"actions": ["submit"]}, {"scope": "read"}, {"quotas": ["intern-text"]}):
        assert status(api(token, "POST", "tokens/", {"name": "child", **wider})) == 403

    for wrong, field in (
        ({"actions": []}, "actions"),
        ({"actions": ["write"]}, "actions[0]"),
        ({"actions": ["submit"], "scope": "read"}, "actions"),
        ({"actions": ["manage"], "quotas": ["intern-text"]}, "actions"),
        ({"quotas": []}, "quotas"),
        ({"quotas": ["intern-video"]}, "quotas[0]"),
    ):
        answer = api(site.intern, "POST", "tokens/", {"name": "x", **wrong})
        assert (status(answer), answer.json()["errors"][0]["field"]) == (400, field)


def test_a_service_account_belongs_to_its_departments_managers_and_survives_apply(site, api, client):
    exported, wanted = site.export(), {"name": "ci", "role": "algorithm-engineer"}
    assert status(api(site.intern, "POST", "service-accounts/", wanted)) == 403
    assert status(api(site.outsider, "POST", "service-accounts/", wanted | {"department": "text"})) == 403
    assert status(api(site.admin, "POST", "service-accounts/", wanted)) == 400
    assert api(site.engineer, "POST", "service-accounts/", wanted).json()["user"] == "ci@text"
    assert status(api(site.engineer, "POST", "service-accounts/", wanted)) == 409
    assert site.export() == exported

    for other in (site.intern, site.outsider):
        assert column(api(other, "GET", "service-accounts/"), "user") == []
        assert status(api(other, "POST", "tokens/", {"name": "x", "user": "ci@text"})) == 403
        assert status(api(other, "POST", "users/ci@text/deactivate/", {"jobs": "finish"})) == 404
    assert status(api(site.engineer, "POST", "users/text-intern/deactivate/", {"jobs": "finish"})) == 404
    token = api(site.engineer, "POST", "tokens/", {"name": "main", "user": "ci@text"}).json()["token"]
    assert api(token, "GET", "me/").json()["token"]["actions"] == ["read", "submit", "control"]
    widest = tokens.issue(actor=site.admin, name="widest", username="ci@text", actions=["manage"])[1]
    assert status(api(widest, "POST", "tokens/", {"name": "x"})) == 403
    assert status(api(widest, "POST", "service-accounts/", wanted | {"name": "other"})) == 403
    first = api(site.engineer, "GET", "tokens/?user=ci@text&limit=1")
    rest = api(site.engineer, "GET", first.json()["next"].partition("/api/v1/")[2])
    assert (column(first, "name"), column(rest, "name"), rest.json()["next"]) == (["main"], ["widest"], None)

    site.change("algorithm-engineer", "engineer")
    assert status(api(token, "POST", "jobs/", JOB)) == 403
    site.apply(exported)
    assert api(token, "POST", "jobs/", JOB).json()["user"] == "ci@text"
    api(site.engineer, "PATCH", "service-accounts/ci@text/", {"role": "intern"})
    assert api(token, "GET", "me/").json()["quotas"] == ["intern-text"]

    account = User.objects.get(username="ci@text")
    account.set_password("given by an admin")
    account.save()
    assert not client.login(username="ci@text", password="given by an admin")
    assert api(site.engineer, "POST", "users/ci@text/deactivate/", {"jobs": "finish"}).json()["tokens_revoked"] == 2
    assert api(site.engineer, "POST", "service-accounts/", wanted).json()["active"]
    assert status(api(token, "GET", "me/")) == 401


@pytest.mark.parametrize(
    ("fate", "states"),
    [
        ("finish", ["running", "queued"]),
        ("cancel_waiting", ["running", "cancelled"]),
        ("cancel_all", ["cancelled", "cancelled"]),
    ],
)
def test_deactivation_ends_access_for_good_and_keeps_the_bill(site, api, client, fate, states):
    end(site.running(site.intern))
    jobs = [site.running(site.intern), site.submit(site.intern)]
    others, token = site.submit(site.outsider), token_for(site.intern)
    client.force_login(site.intern)
    assert status(api(site.admin, "POST", "users/text-intern/deactivate/", {"jobs": None})) == 400

    ended = api(site.admin, "POST", "users/text-intern/deactivate/", {"jobs": fate}).json()
    assert (ended["logins_ended"], ended["tokens_revoked"], ended["jobs_left"]) == (1, 1, 2 - ended["jobs_cancelled"])
    assert [*map(state, jobs), state(others)] == [*states, "queued"]
    site.change("max_priority: 9", "max_priority: 8")
    assert column(api(site.admin, "GET", "users/?active=false"), "user") == ["text-intern"]
    assert column(api(site.admin, "GET", "usage/?by=user"), "user") == ["text-intern"]

    assert api(site.admin, "POST", "users/text-intern/reactivate/").json()["active"]
    assert (status(api(token, "GET", "me/")), get_user(client).is_authenticated) == (401, False)


def test_accounts_refuse_what_they_must(site, api, monkeypatch):
    assert status(api(site.admin, "POST", "users/admin/deactivate/", {"jobs": "finish"})) == 409
    assert status(api(site.admin, "DELETE", "users/text-intern/sign-on/")) == 409
    assert {status(api(site.admin, "GET", f"{route}/a%00/")) for route in ("users", "service-accounts")} == {404}
    assert status(api(site.engineer, "GET", "users/")) == 403
    assert status(api(site.intern, "PATCH", "me/", {"email": "a@b.test\nBcc: c@d.test"})) == 400
    assert api(site.intern, "PATCH", "me/", {"email": "a@b.test"}).json()["email"] == "a@b.test"

    change = {"current_password": "the old one", "new_password": "a new one!"}
    assert status(api(site.intern, "PUT", "me/password/", change)) == 409
    site.intern.set_password("the old one")
    site.intern.save()
    monkeypatch.setattr(failed_logins, "FROM_ONE_SOURCE", 2)
    assert [status(api(site.intern, "PUT", "me/password/", change)) for _ in range(4)] == [204, 400, 400, 429]
