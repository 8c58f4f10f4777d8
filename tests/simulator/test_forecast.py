from dataclasses import replace

import pytest

from fairturn.domain.site.model import QueueRules, QuotaNode
from fairturn.engine.backlog import Lane, MemoryBacklog, WaitingJob
from fairturn.engine.choices import Chooser
from fairturn.engine.cluster import Cluster
from fairturn.engine.snapshot import ActiveJob, Snapshot
from fairturn.engine.tree import QuotaTree
from fairturn.simulator.forecast import ARRIVALS_WINDOW, Doubt, KnownJob, Outlook, Start, forecast
from fairturn.simulator.runtimes import RunTimes, kinds_of

NOW = 10**6
TREE = QuotaTree(QuotaNode("root", max={"gpu": 4}, children=(QuotaNode("a"), QuotaNode("owner", {"gpu": 4}))))
WHOLE = Lane(1, "a", {"gpu": 4})
LIMITED = replace(WHOLE, id=2, time_limit=100)


def known(number, lane, **fields):
    return KnownJob(WaitingJob(number, lane, submitted_at=fields.pop("at", NOW)), kinds_of(lane), **fields)


def learned(lane, *seconds, name=""):
    run_times = RunTimes()
    for each in seconds:
        run_times.learn(kinds_of(lane, name), each)
    return run_times


def starts(running, waiting, run_times=None, arrivals=(), queues=None):
    """Job 1 has filled the site for 20 s."""
    active = ActiveJob(1, "a", running.demand, NOW - 20, running_at=NOW - 20, time_limit=running.time_limit)
    snapshot = Snapshot(NOW, Chooser(TREE, Cluster()), MemoryBacklog(), [active], queues=queues or {})
    jobs = {job.waiting.id: job for job in (known(1, running), *waiting)}
    found = forecast(Outlook(snapshot, jobs, run_times or RunTimes(), arrivals), jobs.keys() - {1}, 60)
    return [found[job.waiting.id] for job in waiting]


def test_time_limits_give_the_latest_start():
    assert starts(LIMITED, [known(2, LIMITED), known(3, LIMITED)]) == [
        Start(NOW + 40, NOW + 80, NOW + 80),
        Start(NOW + 90, NOW + 180, NOW + 180),
    ]


def test_history_gives_a_range_around_the_median_of_jobs_that_ran_longer():
    [start] = starts(WHOLE, [known(2, WHOLE)], learned(WHOLE, 1, 2, 3, *range(30, 121, 10)))
    assert start == Start(NOW - 20 + 40, NOW - 20 + 80, NOW - 20 + 100)


def test_a_time_limit_caps_what_history_says():
    assert starts(LIMITED, [known(2, WHOLE)], learned(WHOLE, 5000)) == [Start(NOW + 80, NOW + 80, NOW + 80)]


def test_one_run_of_an_unlike_job_outweighs_no_time_limit_and_gives_no_upper_end():
    run_times = learned(Lane(9, "a", {"cpu": 1}, user="other"), 30)
    assert starts(LIMITED, [known(2, WHOLE)], run_times) == [Start(NOW + 10, NOW + 80, NOW + 80)]
    assert starts(WHOLE, [known(2, WHOLE)], run_times) == [Start(NOW + 10, NOW + 10, None)]


def test_jobs_that_are_only_expected_leave_the_range_open_but_the_estimate_known():
    endless = known(0, Lane(3, "owner", {"gpu": 4}), at=NOW - ARRIVALS_WINDOW + 10)
    assert starts(LIMITED, [known(2, LIMITED)], arrivals=[endless]) == [Start(NOW + 40, NOW + 80, None)]


def test_with_no_limit_and_no_history_it_is_unknown():
    assert starts(WHOLE, [known(2, WHOLE)]) == [Start(doubt=Doubt.UNKNOWN_RUN_TIMES)]


def test_dependencies_back_off_and_pauses_are_played():
    small, paused = Lane(3, "a", {"cpu": 1}), Lane(4, "owner", {"cpu": 1})
    waiting = [known(2, small, after=[1]), known(3, small, not_before=NOW + 7), known(4, paused)]
    waiting.append(known(5, small, after=[4]))
    found = starts(LIMITED, waiting, queues={"owner": QueueRules(paused=True)})
    assert [each.likely or each.doubt for each in found] == [NOW + 80, NOW + 7, Doubt.HELD, Doubt.HELD]


def test_yesterdays_arrivals_are_expected_again():
    yesterday = known(0, Lane(3, "owner", {"gpu": 4}, time_limit=1000), at=NOW - ARRIVALS_WINDOW + 10)
    [start] = starts(LIMITED, [known(2, LIMITED)], arrivals=[yesterday])
    # The owner preempts job 1, which then starts over.
    assert (start.earliest, start.likely) == (NOW + 40, NOW + 10 + 1000 + 100)


@pytest.mark.parametrize(
    ("name", "user", "elapsed", "median"),
    [
        ("nightly", "u", 0, 10),
        ("new", "u", 0, 500),
        ("nightly", "u", 60, 500),
        ("x", "v", 0, 500),
        ("x", "u", 900, 1800),
    ],
)
def test_the_closest_kind_with_enough_history_decides(name, user, elapsed, median):
    lane = replace(WHOLE, user="u")
    run_times = learned(lane, *[10] * 5, name="nightly")
    for _ in range(9):
        run_times.learn(kinds_of(lane, "other"), 500)
    assert run_times.guess(kinds_of(replace(lane, user=user), name), 0.5, elapsed).seconds == median
