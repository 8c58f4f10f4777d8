"""People at real Chromium, on the running product with real Ray."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from fairturn.client import Client
from support.browser import chromium, sign_in, visitor
from support.paths import EXAMPLES

pytestmark = [pytest.mark.e2e, pytest.mark.filterwarnings("ignore::authlib.deprecate.AuthlibDeprecationWarning")]


MARKUP = "<script>alert(1)</script><b>bold</b>"
TRAIN = f"""
import os, pathlib, sys, time

print("\\x1b[31m{MARKUP}\\x1b[0m in attempt", os.environ["FAIRTURN_ATTEMPT"], flush=True)
while not pathlib.Path(sys.argv[1]).exists():
    time.sleep(0.2)
print("all done")
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def set_password(admin, username, password):
    listed = admin.request.get(f"/admin/auth/user/?q={username}").text()
    admin.goto(re.search(r"/admin/auth/user/\d+/", listed)[0] + "password/")
    for field in admin.locator("input[type=password]").all():
        field.fill(password)
    admin.keyboard.press("Enter")
    admin.locator(".messagelist .success").wait_for()


def test_an_intern_submits_is_preempted_and_succeeds_once_an_admin_raises_the_quota(running, browser, tmp_path):
    api, go_on = running.client(), tmp_path / "go-on"
    with visitor(browser, api.url) as admin, visitor(browser, api.url) as intern:
        sign_in(admin, "admin", dict(running.logins())["admin"])
        set_password(admin, "text-intern", "a long walk")
        sign_in(intern, "text-intern", "a long walk")

        intern.goto("/submit/")
        intern.get_by_label("Command").fill(f"python train.py {go_on}")
        script = {"name": "train.py", "mimeType": "text/x-python", "buffer": TRAIN.encode()}
        intern.get_by_label("Code", exact=True).set_input_files(script)
        intern.get_by_label("CPUs").fill("31")
        expect(intern.locator("#demand")).to_contain_text("cpu 31")
        expect(intern.locator("#borrows")).to_contain_text("it may be preempted")
        intern.get_by_role("button", name="Submit", exact=True).dblclick()
        log, standing = intern.locator("#log-text"), intern.locator("#standing")
        expect(log).to_contain_text(f"{MARKUP} in attempt 1")
        assert "[31m" not in log.text_content()
        assert log.locator("script, b").count() == 0
        [job] = api.jobs(state="queued,starting,running")
        assert intern.url.endswith(f"/jobs/{job['id']}/")

        spec = {"name": "ranker", "entrypoint": "sleep 600", "resources": {"cpu": 31}}
        owner = running.client("text-engineer").submit(spec)
        expect(standing).to_contain_text(f"Preempted by job {owner['id']} (ranker) of text-engineer: it was borrowing")
        expect(standing).to_contain_text("quota root/group-text: request 31, max 40, used 31")

        admin.goto("/admin/tree/")
        admin.get_by_label("Max of group-text").fill("cpu 70")
        press(admin, "Preview changes")
        expect(admin.get_by_role("heading", name="Waiting jobs that would start: 1")).to_be_visible()
        expect(admin.get_by_role("group", name="Waiting jobs that would start")).to_contain_text(f"{job['id']} train")
        assert api.job(job["id"])["state"] == "queued"
        press(admin, "Save")

        expect(log).to_contain_text(f"{MARKUP} in attempt 2")
        go_on.touch()
        expect(log).to_contain_text("all done")
        expect(standing).to_contain_text("succeeded")
        intern.get_by_role("link", name="What was sent").click()
        sent = yaml.safe_load(intern.locator("pre#manifest").text_content())

    assert api.job(owner["id"])["state"] in ("starting", "running")
    running.cancel_all()
    assert sent["entrypoint"].endswith(f"python train.py {go_on}")
    assert sent["submission_id"].startswith(f"fairturn-{job['id']}-")
    assert sent["runtime_env"]["env_vars"]["FAIRTURN_ATTEMPT"] == "2"
    assert sent["runtime_env"]["working_dir"].startswith("gcs://")


def test_someone_signs_on_in_a_browser_and_has_the_role_of_their_group(running, provider, browser):
    site = (EXAMPLES / "demo" / "site.yaml").read_text()
    running.client().apply(site.replace("quotas: [intern-text],", "quotas: [intern-text], groups: [text-interns],"))
    provider.know("u-17", preferred_username="newcomer", email="newcomer@fairturn.test", groups=["text-interns"])
    with visitor(browser, running.client().url) as page:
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
