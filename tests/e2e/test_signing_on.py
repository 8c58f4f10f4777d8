import pytest

from fairturn.client import Client
from support.browser import chromium, visitor
from support.paths import EXAMPLES

pytestmark = [pytest.mark.e2e, pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")]


def test_someone_signs_on_in_a_browser_and_has_the_role_of_their_group(running, provider):
    site = (EXAMPLES / "demo" / "site.yaml").read_text()
    running.client().apply(site.replace("quotas: [intern-text],", "quotas: [intern-text], groups: [text-interns],"))
    provider.know("u-17", preferred_username="newcomer", email="newcomer@fairturn.test", groups=["text-interns"])
    with chromium() as browser, visitor(browser, running.client().url) as page:
        # The mock's page names a style sheet on a CDN, which must not be fetched.
        page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.fulfill(body=""))
        page.route("**/favicon.ico", lambda route: route.fulfill(status=204))
        page.goto("/account/")
        page.get_by_role("button", name="Continue with the company login").click()
        page.get_by_placeholder("sub").fill("u-17")
        page.get_by_role("button", name="Authorize").click()

        roles = page.get_by_role("region", name="My roles").inner_text()
        assert "intern in text" in roles
        assert "Given by your groups" in roles
        page.get_by_label("Name", exact=True).fill("laptop")
        page.get_by_role("button", name="Make a token").click()
        theirs = Client(running.client().url, page.get_by_label("The new token", exact=True).last.input_value())

    assert [queue["quota"] for queue in theirs.queues()] == ["algorithm-text", "intern-text"]
    running.client().apply(site)
    assert theirs.queues() == []
