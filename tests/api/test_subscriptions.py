import pytest

from apps.audit.models import AuditRecord
from apps.notifications import services
from apps.quotas.models import SiteSettings
from support.site import token_for

pytestmark = pytest.mark.django_db

ROUTE = "notifications/subscriptions/"
HOOK = {"channel": "webhook", "address": "https://hooks.test/private-path"}


@pytest.fixture(autouse=True)
def _allowed(site):
    SiteSettings.objects.update(webhook_hosts=["hooks.test"])


def test_a_subscription_from_first_to_last(site, api, monkeypatch):
    token = token_for(site.engineer)
    assert api(token, "GET", "notifications/channels/").json() == {"email": False, "webhook_hosts": ["hooks.test"]}
    made = api(token, "POST", ROUTE, HOOK | {"department": "text", "budget_thresholds": [100, 80]}).json()
    one, secret = f"{ROUTE}{made['id']}/", made.pop("secret")
    assert (made["department"], made["budget_thresholds"], made["ended"]) == ("text", [80, 100], "all")
    assert api(token, "GET", ROUTE).json()["results"] == [made]
    assert api(token, "POST", ROUTE, HOOK | {"department": "text"}).status_code == 409
    change = {"started": True, "budget_thresholds": []}
    assert api(token, "PATCH", one, change).json() == api(token, "GET", one).json() == made | change
    assert secret != api(token, "POST", f"{one}secret/").json()["secret"]
    slack = api(token, "POST", ROUTE, HOOK | {"channel": "slack"}).json()
    assert (slack["address"], slack["secret"], slack["department"]) == ("https://hooks.test/…path", "", None)

    monkeypatch.setattr(services, "MOST_TESTS_AN_HOUR", 2)
    tests = [api(token, "POST", f"{one}test/") for _ in range(3)]
    assert [each.status_code for each in tests] == [202, 202, 409]
    first = api(token, "GET", f"notifications/deliveries/?limit=1&state=pending&subscription={made['id']}").json()
    second = api(token, "GET", first["next"].partition("/api/v1/")[2]).json()
    assert (first["results"], second) == ([tests[1].json()], {"results": [tests[0].json()], "next": None})

    stranger = token_for(site.admin)
    assert api(stranger, "GET", "notifications/deliveries/").json()["results"] == []
    for method, route in (("GET", one), ("DELETE", one), ("POST", f"{one}secret/"), ("POST", f"{one}test/")):
        assert api(stranger, method, route).status_code == 404
    assert [api(token, "DELETE", one).status_code for _ in range(2)] == [204, 404]
    details = AuditRecord.objects.filter(action__startswith="subscription.").values_list("detail", flat=True)
    assert set(details) == {"webhook to hooks.test", "slack to hooks.test"}


def test_bad_subscriptions_are_refused_by_field(site, api, monkeypatch):
    token = token_for(site.intern)

    def refusal(**fields):
        answer = api(token, "POST", ROUTE, HOOK | fields)
        return answer.status_code, answer.json()["errors"][0]["field"]

    assert refusal(department="text") == (403, "department")
    assert refusal(whole_site=True) == (403, "whole_site")
    assert refusal(budget_thresholds=[80]) == (400, "budget_thresholds")
    assert refusal(budget_thresholds=[0]) == (400, "budget_thresholds[0]")
    assert refusal(ended="none") == (400, "ended")
    assert refusal(address=HOOK["address"] + "a" * 2000) == refusal(address=None) == (400, "address")
    assert refusal(channel="email", address="a@b.test") == refusal(channel="pigeon") == (400, "channel")
    monkeypatch.setenv("FAIRTURN_EMAIL_URL", "smtp://127.0.0.1")
    monkeypatch.setenv("FAIRTURN_EMAIL_FROM", "queue@fairturn.test")
    for address in ("", "a@b.test, c@d.test", "a@b.test\nBcc: c@d.test"):
        assert refusal(channel="email", address=address) == (400, "address")
    monkeypatch.setattr(services, "MOST_SUBSCRIPTIONS", 0)
    assert refusal() == (409, None)
