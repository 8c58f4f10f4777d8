"""Sweeps' caps on how many of their jobs run at once."""

from collections import defaultdict

from fairturn.engine.backlog import Backlog, WaitingJob


class Places:
    """A job takes one of its sweep's places once it is admitted or has room held, and keeps it until it has stopped."""

    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._taken: dict[int, int] = defaultdict(int)

    def take(self, job: WaitingJob) -> None:
        if job.lane.sweep:
            self._taken[job.lane.sweep] += 1

    def are_all_taken(self, job: WaitingJob) -> bool:
        sweep = job.lane.sweep
        cap = self._backlog.caps.get(sweep) if sweep else None
        return cap is not None and cap.admitted + self._taken[sweep] >= cap.most
