"""What holds on every route."""

import re

import pytest
from django.db import connection
from django.test import Client

from apps.jobs import control
from fairturn.api import schema
from support.fuzzing import SeededSite
from support.site import token_for


@pytest.mark.django_db
def test_every_list_pages_alike_and_every_read_refuses_an_unknown_parameter(site, api):
    seeded, longer_than_a_page = SeededSite(site), set()

    def get(route):
        return api(seeded.tokens["admin"], "GET", route.partition("/api/v1/")[2])

    for path, methods in schema.document()["paths"].items():
        if "get" not in methods or path.endswith("/schema/"):
            continue
        route = re.sub(r"{(\w+)}", lambda step: seeded.values[step[1]][step[1] == "name"], path)
        assert get(f"{route}?nonsense=1").json()["errors"][0]["field"] == "nonsense", path
        if "limit" not in [each["name"] for each in methods["get"].get("parameters", ())]:
            continue
        route += {"jobs_logs_search_list": "?q=i&", "usage_retrieve": "?by=job&"}.get(
            methods["get"]["operationId"], "?"
        )
        for field, value in (("limit", 0), ("limit", 1001), ("cursor", "x")):
            if not (field == "cursor" and path.endswith("/nodes/")):  # its cursor is any name
                assert get(f"{route}{field}={value}").json()["errors"][0]["field"] == field, path
        whole, page = get(f"{route}limit=1000&cursor=").json(), get(f"{route}limit=2").json()
        assert "results" in whole, (path, whole)
        found = page["results"]
        while page["next"]:
            longer_than_a_page.add(methods["get"]["operationId"])
            found += (page := get(page["next"]).json())["results"]
        assert list(map(_identity, found)) == list(map(_identity, whole["results"])), path
    assert {"jobs_list", "members_list", "audit_list", "users_list", "events_list"} <= longer_than_a_page


def _identity(row):
    return [row.get(key) for key in ("id", "job", "user", "at", "offset")]


@pytest.mark.django_db
def test_what_no_view_answers_is_a_problem_document_too(site, api, monkeypatch):
    monkeypatch.setattr("fairturn.api.site.quota_statuses", lambda user: 1 / 0)
    failing = Client(raise_request_exception=False, headers={"Authorization": f"Bearer {token_for(site.admin)}"})
    answers = [
        api(site.admin, "GET", "jobs/", Host="elsewhere.invalid"),
        api(site.admin, "GET", f"jobs/?{'a=1&' * 1001}"),
        api(site.admin, "DELETE", "tokens/x/"),
        api(site.admin, "DELETE", "jobs/"),
        *(api(site.admin, "POST", f"{each}/", "x", "multipart/form-data") for each in ("jobs", "uploads", "schedules")),
        failing.get("/api/v1/quotas/"),
    ]
    assert [each.json()["status"] for each in answers] == [400, 400, 404, 405, 415, 415, 415, 500]
    assert {each["Content-Type"] for each in answers} == {"application/problem+json"}
    assert "division" not in answers[-1].text


@pytest.mark.django_db
def test_a_key_puts_no_transaction_around_a_bulk_action(site, api, monkeypatch):
    token, depths, key = token_for(site.intern), [], {"Idempotency-Key": "k"}
    monkeypatch.setattr(control, "wake_scheduler", lambda: depths.append(len(connection.savepoint_ids)))
    plain, keyed = ({"action": "cancel", "ids": [str(site.submit(site.intern).pk)]} for _ in range(2))
    api(token, "POST", "jobs/bulk/", plain)
    assert api(token, "POST", "jobs/bulk/", {"action": "none"}, **key).status_code == 400
    first, again, other = (api(token, "POST", "jobs/bulk/", body, **key) for body in (keyed, keyed, plain))
    assert (first.json()["done"], again.json(), other.status_code) == (keyed["ids"], first.json(), 409)
    assert depths == [depths[0]] * 2
