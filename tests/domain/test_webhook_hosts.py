"""Only text is judged here; nothing is sent."""

import pytest

from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_data
from fairturn.domain.site.webhook_hosts import allowed_address, read_webhook_hosts

ENTRIES = ("hooks.test", "*.ci.test", "*.lab.test:8443", "http://127.0.0.1:8080", "[::1]")


def test_entries_are_kept_in_one_form():
    typed = ["HTTPS://Hooks.Test.:443/", "hooks.test", "*.CI.test", *ENTRIES[2:4], "[0:0::1]"]
    assert read_webhook_hosts(read_data(typed)) == ENTRIES


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("*", "neither a host name"),
        ("*.test", "allows too much"),
        ("*.127.0.0.1", "allows too much"),
        ("a.*.test", "neither a host name"),
        ("http://*.ci.test", "needs HTTPS"),
        ("hooks.test/services", "no path; write hooks.test"),
        ("ftp://hooks.test", "such as https://"),
        ("hooks.test:0", "port from 1"),
    ],
)
def test_a_bad_entry_is_refused(entry, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_webhook_hosts(read_data([entry]))


@pytest.mark.parametrize(
    ("url", "sent_to"),
    [
        ("HTTPS://HOOKS.test.:443/A?b=@c#d", "https://hooks.test/A?b=@c"),
        ("https://a.b.ci.test?x", "https://a.b.ci.test/?x"),
        ("https://a.lab.test:8443", "https://a.lab.test:8443/"),
        ("https://hooks.test#@other.test/", "https://hooks.test/"),
        ("https://hooks.test//other.test", "https://hooks.test//other.test"),
        ("https://[::1]/", "https://[::1]/"),
    ],
)
def test_an_allowed_address(url, sent_to):
    assert str(allowed_address(url, ENTRIES)) == sent_to


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://hooks.test/", "add http://hooks.test to"),
        ("https://hooks.test:8443/", "add hooks.test:8443 to"),
        ("https://hooks.test.other.test/", "may not go there"),
        ("https://other.test#.ci.test", "may not go there"),
        ("https://ci.test/", "may not go there"),
        ("https://notci.test/", "may not go there"),
        ("http://a.ci.test/", "may not go there"),
        ("https://a.lab.test/", "may not go there"),
        ("https://hooks.test@other.test/", "no user name"),
        ("https://other.test\\.ci.test/", "backslashes"),
        ("https://hooks.test/\r\nHost: other.test", "no spaces"),
        ("https://hoo\u212as.test/", "beyond ASCII"),
        ("https://other.test%2f.ci.test/", "neither a host name"),
        ("https://hooks.test../", "neither a host name"),
        ("http://0x7f.1:8080/", "usual form"),
        ("http://127.0.0.01:8080/", "usual form"),
        ("https://hooks.test:65979/", "port from 1"),
        ("hooks.test", "such as https://"),
    ],
)
def test_any_other_address_is_refused(url, cause):
    with pytest.raises(ValueError, match=cause):
        allowed_address(url, ENTRIES)
