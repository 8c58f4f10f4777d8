import pytest

from apps.jobs import log_text, logs
from fairturn.backends.base import LogPiece
from support.site import attempt_of

pytestmark = pytest.mark.django_db


def test_a_search_finds_each_line_once_wherever_the_log_is_cut(site, monkeypatch):
    lines = [
        b"step %d \x1b[31mFeh\x1b[0mler \xc3\x84 fehler \xc3\xa4" % n if n % 7 == 0 else b"fine" for n in range(300)
    ]
    lines[100] = b"x" * 5000 + b"FEHLER \xc3\xa4" + b"y" * 5000
    data, attempt = b"\n".join(lines), attempt_of(site.running(site.intern))
    for start in range(0, len(data), 97):
        logs.append(attempt, LogPiece(data[start : start + 97]))
    expected = [n + 1 for n in range(300) if n % 7 == 0 or n == 100]
    for block, at_once, most in ((2**20, 2**28, 1000), (50, 2**28, 1000), (300, 2000, 3), (4999, 1, 1000)):
        monkeypatch.setattr(log_text, "BLOCK_BYTES", block)
        monkeypatch.setattr(log_text, "SEARCHED_AT_ONCE", at_once)
        matches, cursor = [], ""
        while cursor is not None:
            found = log_text.search(attempt, "fehler ä", most=most, cursor=cursor)
            matches, cursor = matches + found.matches, found.cursor
        assert [match.line for match in matches] == expected
        assert all(data[match.offset : match.offset + 3] in (b"Feh", b"FEH") for match in matches)
        assert matches[1].text == "step 7 Fehler Ä fehler ä"
        assert b"".join(log_text.download(attempt)) == data.replace(b"\x1b[31m", b"").replace(b"\x1b[0m", b"")
    assert log_text.search(attempt, "31m", most=5).matches == []
    assert b"".join(logs.read(attempt, 100, 300)) == data[100:300]


def test_escapes_are_stripped_and_one_that_is_cut_waits_for_its_end():
    assert log_text.plain(b"\x1b]0;title\x07a\x1b(B\x1b[2K\x00b\x1b]8;;http://x\x1b\\c\t\xff") == "abc\t\ufffd"
    for cut in (b"\x1b", b"\x1b[3", b"\x1b]0;ti", b"\xf0\x9f\x98"):
        assert log_text.whole_part(b"a\x1b[0m" + cut) == b"a\x1b[0m"
