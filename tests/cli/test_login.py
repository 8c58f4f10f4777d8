import json

import pytest
from click.testing import CliRunner

from apps.accounts import tokens
from fairturn.cli.main import main
from fairturn.home import Home
from fairturn.server.logins import write_client_file
from support.site import token_for

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_login_lives_beside_the_homes_own_and_goes_only_to_its_server(site, server, proxy, tmp_path):
    def run(*arguments, input=None, expect=0, **env):
        result = CliRunner().invoke(main, arguments, input, {"FAIRTURN_HOME": str(tmp_path), **env}, False)
        assert result.exit_code == expect, result.output
        return result

    def user(**env):
        return json.loads(run("whoami", "--json", **env).stdout)["user"]

    home, token, stored = Home(tmp_path), token_for(site.intern), tmp_path / "credentials.json"
    assert "give the server's address" in run("login", expect=2).stderr
    assert f"{server.url}/account/" in run("login", server.url, expect=2).stderr
    run("login", server.url, input="wrong\n", expect=2)
    assert not stored.exists()

    write_client_file(home, server.url, site.admin)
    own = home.read("client.json")
    result = run("login", f"{server.url.removeprefix('http://')}/account/", input=f"{token}\r\n")
    assert ("as text-intern" in result.stderr, token in result.output) == (True, False)
    assert (stored.stat().st_mode & 0o777, home.read("client.json")) == (0o600, own)
    write_client_file(home, server.url, site.admin)
    assert (user(), user(FAIRTURN_TOKEN=token_for(site.engineer))) == ("text-intern", "text-engineer")
    assert "intern-text" in run("whoami").stdout
    run("jobs", expect=2, FAIRTURN_URL=proxy.url)
    assert not proxy.seen

    run("login", proxy.url, input=token_for(site.outsider))
    assert (user(), user(FAIRTURN_URL=server.url)) == ("video-engineer", "text-intern")
    assert f"now go to {server.url}" in run("logout").stderr
    run("logout", "--revoke")
    assert (user(), tokens.find(token), token in stored.read_text()) == ("admin", None, False)
    assert "There is no login" in run("logout").stderr
