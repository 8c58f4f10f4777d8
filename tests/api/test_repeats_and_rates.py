from functools import partial

import pytest

from apps.accounts.models import Token
from apps.jobs.models import Job
from apps.operations.models import Answer
from fairturn.api.rates import UserRate
from support.site import token_for
from support.waiting import at_once

KEY = {"Idempotency-Key": "once"}
SPEC = {"entrypoint": "true"}


@pytest.mark.both_databases
@pytest.mark.django_db(transaction=True)
def test_requests_at_once_with_one_key_make_one_job_or_one_token(site, api):
    token = token_for(site.intern)
    answers = at_once(*[partial(api, token, "POST", "jobs/", SPEC, **KEY)] * 50)
    assert {(each.status_code, each.json()["id"]) for each in answers} == {(201, str(Job.objects.get().pk))}
    assert api(token, "POST", "jobs/", SPEC | {"name": "other"}, **KEY).status_code == 409

    answers = at_once(*[partial(api, token, "POST", "tokens/", {"name": "ci"}, **KEY)] * 8)
    [(status, secret)] = {(each.status_code, each.json()["token"]) for each in answers}
    assert (status, Token.objects.filter(name="ci").count()) == (201, 1)
    assert secret not in str(Answer.objects.values().get())


@pytest.mark.django_db
def test_a_repeated_action_gets_the_first_answer_and_a_refusal_uses_up_no_key(site, api):
    job, token = site.submit(site.intern), token_for(site.intern)
    assert api(token, "POST", f"jobs/{job.pk}/release/", **KEY).status_code == 409
    first, again = (api(token, "POST", f"jobs/{job.pk}/cancel/", **KEY) for _ in range(2))
    assert (again.status_code, again.json(), again["Content-Type"]) == (200, first.json(), "application/json")
    refused = api(token, "POST", f"jobs/{job.pk}/hold/", **KEY)
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (409, "Idempotency-Key")
    assert api(site.outsider, "POST", f"jobs/{job.pk}/cancel/", **KEY).status_code == 404
    assert api(token, "POST", "tokens/", {"name": "x"}, **{"Idempotency-Key": "k" * 256}).status_code == 400


@pytest.mark.django_db
def test_a_key_gives_a_token_no_job_beyond_its_quotas(site, api):
    tokens = [token_for(site.admin, quotas=[leaf], actions=["submit"]) for leaf in ("intern-text", "intern-video")]
    for route in ("jobs/", "chains/"):
        answers = [api(token, "POST", route, SPEC, **{"Idempotency-Key": route}) for token in (*tokens, tokens[0])]
        assert [each.status_code for each in answers] == [201, 409, 201]


@pytest.mark.django_db
def test_the_rate_limit_is_a_users_whatever_the_token_and_says_when_to_return(site, api, settings, monkeypatch):
    settings.FAIRTURN_RATE_LIMIT, clock = 3, [1000.0]
    monkeypatch.setattr(UserRate, "_paid_until", {})
    monkeypatch.setattr("fairturn.api.rates.monotonic", lambda: clock[0])
    answers = [api(site.intern, "GET", "jobs/") for _ in range(5)]
    assert [each.status_code for each in answers] == [200, 200, 200, 429, 429]
    assert (answers[-1]["Retry-After"], answers[-1]["Content-Type"]) == ("20", "application/problem+json")
    assert api(site.engineer, "GET", "jobs/").status_code == 200
    clock[0] += 20
    assert [api(site.intern, "GET", "jobs/").status_code for _ in range(2)] == [200, 429]
