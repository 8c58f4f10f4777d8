import pytest
from django.contrib.auth.models import User
from django.db.models import F
from django.test import Client

from apps.accounts import failed_logins
from apps.accounts.models import FailedLogin
from fairturn.server import logins

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def _people(monkeypatch):
    for name, most in (("FROM_ONE_SOURCE", 2), ("FOR_ONE_NAME", 4), ("FOR_ALL_NAMES", 5)):
        monkeypatch.setattr(failed_logins, name, most)
    User.objects.create_superuser("ann", password="right")
    User.objects.create_user("bob", password="right")


def attempt(name, password="wrong", forwarded="", browser=None):
    data, headers = {"username": name, "password": password}, {"X-Forwarded-For": forwarded}
    return (browser or Client()).post("/login/", data, headers=headers)


def test_guesses_lock_a_name_for_a_while_but_not_in_its_own_browser_nor_other_names():
    own, bobs = Client(), Client()
    assert [attempt("ann", "right", browser=own).status_code, attempt("bob", "right", browser=bobs).status_code] == [
        302
    ] * 2
    for name in ("ann", "nobody", "no-one"):
        assert [attempt(name, forwarded=f"192.0.2.{n}").status_code for n in range(3)] == [200, 200, 429]
    refused = attempt("ann", "right", browser=bobs)
    assert (refused.status_code, b"Try again in 15 minutes" in refused.content) == (429, True)
    assert 890 < int(refused["Retry-After"]) <= 900
    assert "nobody" not in str(FailedLogin.objects.values())
    assert [attempt("bob", "right").status_code, attempt("ann", "right", browser=own).status_code] == [302, 302]
    assert [attempt("ann", browser=own).status_code for _ in range(3)] == [200, 200, 429]

    FailedLogin.objects.update(at=F("at") - failed_logins.WINDOW)
    assert attempt("ann", "right").status_code == 302
    assert [attempt("ann").status_code for _ in range(3)] == [200, 200, 429]
    assert attempt("ann", logins.create_admin("ann", reset_password=True)[0]).status_code == 302


def test_behind_a_known_proxy_addresses_count_and_a_client_cannot_choose_its_own(settings):
    settings.FAIRTURN_PROXY_COUNT = 1
    assert [attempt("ann", forwarded=f"198.51.100.{n}, 192.0.2.1").status_code for n in range(3)] == [200, 200, 429]
    assert attempt("ann", "right", "192.0.2.2").status_code == 302
    assert [attempt("ann", forwarded=f"192.0.2.{n}").status_code for n in (3, 4, 5)] == [200, 200, 429]
    assert [attempt(f"name{n}", forwarded=f"2001:db8::{n}").status_code for n in range(6)] == [200] * 5 + [429]
    assert attempt("bob", "right", "not an address").status_code == 302


def test_the_admin_has_no_login_of_its_own(client):
    posted = client.post("/admin/login/", {"username": "ann", "password": "right"})
    assert (posted["Location"], "_auth_user_id" in client.session) == ("/login/?next=/admin/", False)
    assert client.get("/admin/auth/user/", follow=True).redirect_chain[-1][0] == "/login/?next=/admin/auth/user/"
    attempt("bob", "right", browser=client)
    assert b"who may not open that page" in client.get("/admin/", follow=True).content
    attempt("ann", "right", browser=client)
    assert client.post("/admin/password_change/")["Location"] == "/account/"
