from datetime import UTC, datetime, timedelta

import pytest

from fairturn.domain.spending import describe_spending
from fairturn.domain.start_phrases import start_sentence

NOW = datetime(2024, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("minutes", "note", "expected"),
    [
        ((119, 40, 300), "", "Starts in about 2 h (between 40 min and 5 h)"),
        ((90, -5, 3000), "", "Starts in about 90 min (within 2 d)"),
        ((60, 60, 61), "", "Starts in about 1 h"),
        ((10, 0.5, None), "", "Starts in about 10 min (30 s at the earliest, and it may be much later)"),
        ((-3, -3, -1), "", "Starts any moment"),
        ((-3, None, 20), "", "Starts any moment (within 20 min)"),
        ((None, None, None), "Its queue is paused", "Start time unknown: its queue is paused"),
        ((None, None, None), "", "Start time unknown"),
    ],
)
def test_an_estimate_in_words(minutes, note, expected):
    moments = (None if each is None else NOW + timedelta(minutes=each) for each in minutes)
    assert start_sentence(NOW, *moments, note) == expected


def test_spending_in_words():
    limits, spent = {"cpu": 500, "memory": 100 * 2**30, "cost": 2000}, {"cpu": 120.504, "memory": 2**29}
    assert describe_spending(limits, spent) == "cpu 120.5 of 500 hours, memory 0.5 of 100 Gi-hours, cost 0 of 2,000"
