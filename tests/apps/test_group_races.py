"""Sweeps and schedules, on real threads and connections."""

from functools import partial

import pytest
from django.utils import timezone

from apps.jobs import sweeps
from apps.jobs.models import Job, Sweep
from apps.schedules import firing
from apps.schedules.models import Schedule
from support.groups import add_schedule, counts, jobs_in, submit_chain, submit_sweep, sweep_spec
from support.site import end, run_pass
from support.waiting import at_once

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.both_databases]


def test_one_key_makes_one_chain_and_one_time_makes_one_run(site):
    specs = ({"name": "first", "entrypoint": "x"}, sweep_spec(3, after=["first"]))
    answers = at_once(*[partial(submit_chain, site.intern, *specs, key="once")] * 5)
    assert len({(first.job.pk, second.sweep.pk) for first, second in answers}) == 1
    assert (Job.objects.count(), Sweep.objects.count()) == (4, 1)

    schedule = add_schedule(site.intern, cron="@yearly", overlap="allow")
    Schedule.objects.update(next_at=timezone.now())
    at_once(*[firing.fire_due] * 4)
    assert (schedule.runs.count(), Job.objects.count()) == (1, 5)


def test_passes_endings_and_group_actions_at_once_keep_to_the_cap(site):
    sweep = submit_sweep(site.engineer, 12, cap=3)
    as_owner = {"actor": site.engineer, "sweep_id": sweep.pk}
    run_pass()
    for priority in range(2):
        endings = [partial(end, job) for job in jobs_in(sweep, "starting")[:2]]
        at_once(run_pass, run_pass, *endings, partial(sweeps.set_priority, **as_owner, priority=priority))
        run_pass()
        assert counts(sweep)["starting"] == 3
    at_once(run_pass, partial(end, jobs_in(sweep, "starting")[0]), partial(sweeps.cancel, **as_owner))
    assert counts(sweep).keys() == {"succeeded", "cancelled"}
