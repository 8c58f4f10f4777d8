import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.notifications.models import Subscription
from apps.quotas.models import SiteSettings
from support.receivers import deliver, subscribe, webhook_receiver

pytestmark = pytest.mark.django_db

PAGE = "/account/notifications/"


def test_a_manager_adds_tests_changes_and_removes_a_webhook(site, client):
    def text(url=PAGE, **data):
        return (client.post(url, data, follow=True) if data else client.get(url)).text

    def queries():
        with CaptureQueriesContext(connection) as captured:
            client.get(PAGE)
        return len(captured)

    client.force_login(site.engineer)
    assert "This site sends no e-mail" in text()
    assert "No host is allowed" in text()
    with webhook_receiver() as receiver:
        SiteSettings.objects.update(webhook_hosts=[receiver.url])
        typed = {"channel": "webhook", "address": f"{receiver.url}/<b>", "department": "text", "ended": "failures"}
        refused = text(**typed, budget_thresholds="80, lots")
        assert 'id="id_budget_thresholds_error"' in refused
        assert 'value="80, lots"' in refused
        added, subscription = text(**typed, budget_thresholds="100% 80%"), Subscription.objects.get()
        assert "The department text: failures, budgets at 80% and 100%" in added
        assert "/<b>" not in added
        assert subscription.secret in added
        assert subscription.secret not in text()

        edit, act, few = f"{PAGE}{subscription.pk}/", f"{PAGE}{subscription.pk}/act/", queries()
        receiver.answers = [(404, {})]
        assert "On its way" in text(act, verb="test")
        deliver()
        assert "It answered 404 Not Found." in text(f"{PAGE}deliveries/")
        for path in "abc":
            text(f"{PAGE}{subscribe(site.engineer, f'{receiver.url}/{path}').pk}/act/", verb="test")
        assert queries() == few

    assert 'value="80, 100"' in text(edit)
    assert "Choose at least one thing" in text(edit, ended="none")
    assert "The department text: starts<" in text(edit, ended="none", started="on")
    assert "Resume" in text(act, verb="pause")
    renewed = text(act, verb="secret")
    subscription.refresh_from_db()
    assert subscription.secret in renewed
    client.force_login(site.intern)
    assert "Budget thresholds" not in text()
    assert client.get(edit).status_code == client.post(act, {"verb": "remove"}).status_code == 404
    client.force_login(site.engineer)
    assert "Removed" in text(act, verb="remove")
    assert Subscription.objects.count() == 3
