import os
import runpy
import secrets
import subprocess
import sys

import pytest
from click.testing import CliRunner
from django.contrib.auth.models import User
from django.test import Client

from fairturn import environment
from fairturn.cli.main import main
from fairturn.domain.errors import InvalidInput
from support.paths import ROOT

HOST, SERVICE = "fairturn.test", "fairturn-web.fairturn.svc"


@pytest.fixture
def configure(monkeypatch, settings):
    """Reads the product's settings again with these variables, and puts those about requests in force."""

    def configure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"FAIRTURN_{name}", value)
        read = runpy.run_path(ROOT / "platform" / "fairturn" / "settings.py")
        for name, value in read.items():
            if name.startswith(("SECURE_", "CSRF_", "SESSION_", "ALLOWED_HOSTS")):
                setattr(settings, name, value)
        return read

    return configure


def test_the_deployment_check_is_clean_with_no_home():
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ} | {
        "HOME": "/dev/null/none",
        "FAIRTURN_SECRET_KEY": secrets.token_hex(32),
        "FAIRTURN_DATABASE_URL": "postgresql://fairturn@127.0.0.1:1/fairturn",
        "FAIRTURN_REDIS_URL": "redis://127.0.0.1:1/0",
    }
    command = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    result = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "no issues (0 silenced)" in result.stdout, result.stderr


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"BACKEND": "k8s"}, "FAIRTURN_BACKEND: must be local or kubernetes"),
        ({"BACKEND": "local", "KUBECONFIG": __file__}, "unset one"),
        ({"KUBECONFIG": "/no/such/file"}, "FAIRTURN_KUBECONFIG: cannot read /no/such/file"),
        ({"INTERNAL_URL": "fairturn:8642"}, "FAIRTURN_INTERNAL_URL: .* must be an address"),
        ({"CSRF_TRUSTED_ORIGINS": "https://a:port"}, "must be an address"),
        ({"ALLOWED_HOSTS": "a, https://b"}, "'https://b' must be a host name alone"),
        ({"ALLOW_HTTP": "maybe"}, "must be true or false"),
        ({"HSTS_SECONDS": "1y"}, "whole number"),
        ({"PROXY_COUNT": "-1"}, "FAIRTURN_PROXY_COUNT: must be a whole number"),
        ({"OIDC_ISSUER": "https://id.test"}, "FAIRTURN_OIDC_CLIENT_ID: must be set too"),
        ({"OIDC_ISSUER": "http://id.test", "OIDC_CLIENT_ID": "a"}, "must begin with https"),
        ({"OIDC_ISSUER": "https://id.test/.well-known/openid-configuration", "OIDC_CLIENT_ID": "a"}, "issuer alone"),
        ({"OIDC_ISSUER": "https://id.test", "OIDC_CLIENT_ID": "a", "OIDC_TRUST_SECONDS": "0"}, "between 60 seconds"),
    ],
)
def test_a_wrong_variable_is_refused_by_name(configure, variables, cause):
    with pytest.raises(InvalidInput, match=cause):
        configure(**variables)


@pytest.mark.parametrize(
    ("key", "cause"), [("short", "at least 50"), ("x" * 64, "random"), ("changeme01" * 6, "random")]
)
def test_a_weak_secret_key_is_refused(monkeypatch, key, cause):
    monkeypatch.setenv("FAIRTURN_SECRET_KEY", key)
    with pytest.raises(InvalidInput, match=cause):
        environment.require_a_strong_secret_key()


def test_a_kubeconfig_implies_kubernetes(configure):
    assert configure()["FAIRTURN_BACKEND"] == "local"
    assert configure(KUBECONFIG=__file__)["FAIRTURN_BACKEND"] == "kubernetes"


def test_up_names_a_missing_kubeconfig():
    result = CliRunner().invoke(main, ["up", "--kubeconfig", "/no/such/file"])
    assert result.exit_code == 2
    assert "'/no/such/file' does not exist" in result.stderr


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("origin", "variables", "encrypted"),
    [
        ("http://127.0.0.1:8642", {}, False),
        ("http://localhost:8642", {"ALLOWED_HOSTS": HOST}, False),
        (f"https://{HOST}", {"ALLOWED_HOSTS": HOST}, True),
        (f"http://{HOST}", {"ALLOWED_HOSTS": HOST, "ALLOW_HTTP": "true"}, False),
    ],
)
def test_a_browser_signs_in(configure, origin, variables, encrypted):
    configure(**variables)
    User.objects.create_superuser("admin", password="secret")
    headers = {"Host": origin.split("//")[1], "Origin": origin} | ({"X-Forwarded-Proto": "https"} if encrypted else {})
    browser = Client(enforce_csrf_checks=True, headers=headers)
    token = browser.get("/login/").cookies["fairturn_csrf"].value
    response = browser.post("/login/", {"username": "admin", "password": "secret", "csrfmiddlewaretoken": token})
    assert response.status_code == 302
    assert [bool(response.cookies[name]["secure"]) for name in ("fairturn_session", "fairturn_csrf")] == [encrypted] * 2
    assert response.has_header("Strict-Transport-Security") == encrypted


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("host", "path", "status"),
    [
        (HOST, "/login/", 301),
        (SERVICE, "/api/v1/jobs/", 301),
        (SERVICE, "/code/none", 404),
        ("10.244.0.7:8642", "/healthz", 200),
        ("10.244.0.7:8642", "/readyz", 200),
        ("10.244.0.7:8642", "/login/", 400),
    ],
)
def test_plain_http_from_elsewhere_serves_only_probes_and_code(configure, host, path, status):
    configure(ALLOWED_HOSTS=HOST, INTERNAL_URL=f"http://{SERVICE}:80/")
    assert Client().get(path, headers={"Host": host}).status_code == status
