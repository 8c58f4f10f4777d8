"""The feed under real concurrent transactions."""

from functools import partial

import pytest
from django.db import connection, transaction

from apps.jobs import feed, transitions
from apps.jobs.models import Event
from support.waiting import at_once

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.both_databases]


def messages(after):
    page = feed.read(Event.objects.filter(kind="note"), after, 7)
    return [event.message for event in page.events], page.cursor


def test_no_reader_skips_or_repeats_an_event(site):
    job = site.submit(site.intern)
    start = feed.catch_up()
    if connection.vendor == "postgresql":  # SQLite has one writer at a time
        with transaction.atomic():
            transitions.note(job, "slow")
            at_once(partial(transitions.note, job, "quick"))
            [(seen, cursor)] = at_once(partial(messages, start))
        assert (seen, messages(cursor)) == (["quick"], (["slow"], start + 2))
        start += 2

    written = [[f"{writer}.{count}" for count in range(20)] for writer in range(3)]

    def write(lines):
        for line in lines:
            with transaction.atomic():
                transitions.note(job, line)

    def follow():
        seen, cursor = [], start
        while cursor < start + 60:
            more, cursor = messages(cursor)
            seen += more
        return seen

    one, other, *_ = at_once(follow, follow, *(partial(write, lines) for lines in written))
    assert one == other
    assert sorted(one, key=lambda line: line[0]) == [line for lines in written for line in lines]
