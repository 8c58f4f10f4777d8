"""Replays a scenario, and scores the schedule and the start estimates. See docs/scheduling.md for the method.

python benchmarks/replay.py SCENARIO [--reserve-after 2d] [--estimates 0.02]
"""

import argparse
import gc
import random
import resource
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fairturn.domain.durations import parse_duration
from fairturn.domain.fields import read_documents
from fairturn.domain.quantities import UNIT
from fairturn.domain.resources import GPU
from fairturn.domain.states import Outcome, State
from fairturn.engine.lifecycle import Ending
from fairturn.engine.plan import Admission
from fairturn.simulator.forecast import ARRIVALS_WINDOW, SECONDS, KnownJob, Outlook, Start, forecast
from fairturn.simulator.runtimes import RunTimes, kinds_of
from fairturn.simulator.scenario import Scenario, read_scenario
from fairturn.simulator.simulation import SimulatedJob, Simulation

HOUR = 3600
LARGE = 32 * UNIT
RECENT_STARTS = 100


@dataclass(frozen=True)
class Sample:
    job: SimulatedJob
    start: Start
    median_wait: float
    """Of the queue's latest starts."""
    median_of_waiters: float
    """The same, of those that had to wait at all."""


class Observed(Simulation):
    """Asks for an estimate, as a user would, just after some of the submissions that do not start at once."""

    def __init__(self, scenario: Scenario, chance: float, seed: int) -> None:
        super().__init__(scenario)
        self.samples: list[Sample] = []
        self._chance, self._random, self._seen = chance, random.Random(seed), 0
        self._run_times, self._unfinished = RunTimes(), set[int]()
        self._arrivals: deque[KnownJob] = deque()
        self._waits: dict[tuple[str, bool], deque[float]] = defaultdict(lambda: deque(maxlen=RECENT_STARTS))

    def observe(self) -> None:
        new, self._seen = self._by_id[self._seen :], len(self._by_id)
        self._unfinished.update(job.waiting.id for job in new)
        self._arrivals.extend(self._known(job) for job in new)
        while self._arrivals and self._arrivals[0].waiting.submitted_at <= self.now - ARRIVALS_WINDOW:
            self._arrivals.popleft()
        for job in new:
            if job.state is State.QUEUED and not job.attempts and self._random.random() < self._chance:
                medians = (statistics.median(self._waits[job.script.quota, each] or [0]) for each in (False, True))
                self.samples.append(Sample(job, self._estimate(job), *medians))

    def _estimate(self, job: SimulatedJob) -> Start:
        live = (self._by_id[each] for each in sorted(self._unfinished))
        known = {each.waiting.id: self._known(each) for each in live if each.state in (State.QUEUED, State.RUNNING)}
        self._unfinished = set(known)
        outlook = Outlook(self.snapshot(), known, self._run_times, list(self._arrivals))
        return forecast(outlook, [job.waiting.id], SECONDS)[job.waiting.id]

    def _known(self, job: SimulatedJob) -> KnownJob:
        return KnownJob(job.waiting, kinds_of(job.waiting.lane))

    def _admitted(self, admission: Admission) -> None:
        job = self._by_id[admission.job.id]
        if not job.attempts:
            wait = self.now - job.script.at
            for of_waiters in {False, wait > 0}:
                self._waits[job.script.quota, of_waiters].append(wait)
        super()._admitted(admission)

    def _told_to_stop(self, job_id: int, ending: Ending) -> None:
        job = self._by_id[job_id]
        if ending.outcome is Outcome.SUCCEEDED:
            self._run_times.learn(kinds_of(job.waiting.lane), self.now - job.attempts[-1].start)
        super()._told_to_stop(job_id, ending)


def score_schedule(jobs: list[SimulatedJob]) -> None:
    delays = [((job.attempts[-1].end or 0) - job.script.at - job.script.runs) / HOUR for job in jobs]
    gpus = [job.waiting.lane.demand.get(GPU, 0) for job in jobs]
    work = sum(size * job.script.runs for size, job in zip(gpus, jobs, strict=True))
    lost = sum(size * ((a.end or 0) - a.start) for size, job in zip(gpus, jobs, strict=True) for a in job.attempts[:-1])
    longest = max((delay for delay, size in zip(delays, gpus, strict=True) if size >= LARGE), default=0)
    print(f"mean delay {statistics.mean(delays):.2f} h, longest for 32+ GPUs {longest:.0f} h, lost {lost / work:.2%}")


def score_estimates(samples: list[Sample]) -> None:
    def real(sample: Sample) -> float:
        return sample.job.attempts[0].start

    known = [each for each in samples if each.start.likely is not None]
    waits = [(real(each) - each.job.script.at) / HOUR for each in samples]
    print(f"{len(samples)} jobs waited: mean {statistics.mean(waits):.2f} h, median {statistics.median(waits):.2f} h")
    print(f"{len(samples) - len(known)} unknown, which count as the naive estimate")
    guesses: dict[str, Callable[[Sample], float]] = {
        "Fairturn": lambda each: each.start.likely or each.job.script.at + each.median_wait,
        "recent median wait": lambda each: each.job.script.at + each.median_wait,
        "the same, of jobs that waited": lambda each: each.job.script.at + each.median_of_waiters,
    }
    for name, guess in guesses.items():
        errors = [abs(guess(each) - real(each)) / HOUR for each in samples]
        mean, median, high = statistics.mean(errors), statistics.median(errors), statistics.quantiles(errors, n=10)[-1]
        print(f"{name:30} error: mean {mean:.2f} h, median {median:.2f} h, 90th percentile {high:.2f} h")
    early = sum(real(each) < (each.start.earliest or 0) for each in known) / len(known)
    late = sum(real(each) > (each.start.latest or float("inf")) for each in known) / len(known)
    print(f"inside the range: {1 - early - late:.0%} (before it {early:.0%}, after it {late:.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", type=Path)
    parser.add_argument("--reserve-after", type=parse_duration)
    parser.add_argument("--estimates", type=float, default=0, help="the fraction of waiting jobs to estimate")
    parser.add_argument("--seed", type=int, default=1)
    options, began = parser.parse_args(), time.monotonic()
    scenario = read_scenario(read_documents(options.scenario.read_bytes(), []), options.scenario.parent)
    if options.reserve_after is not None:
        settings = replace(scenario.site.settings, reserve_after=options.reserve_after)
        scenario = replace(scenario, site=replace(scenario.site, settings=settings))
    simulation = Observed(scenario, options.estimates, options.seed)
    gc.freeze()
    simulation.run(simulation.observe if options.estimates else lambda: None)
    score_schedule([job for job in simulation.jobs.values() if job.state is State.SUCCEEDED])
    if simulation.samples:
        score_estimates(simulation.samples)
    print(f"{time.monotonic() - began:.0f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB")


if __name__ == "__main__":
    main()
