"""The engine on a virtual clock, with what it needs kept current from pass to pass."""

import heapq
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum

from fairturn.domain.resources import Resources
from fairturn.domain.states import Outcome
from fairturn.engine import lifecycle, sharing_reasons
from fairturn.engine.backlog import MemoryBacklog, WaitingJob
from fairturn.engine.budgets import spent_budgets
from fairturn.engine.choices import Chooser
from fairturn.engine.ledger import Ledger
from fairturn.engine.lifecycle import Ending
from fairturn.engine.plan import Admission, Growth, Plan
from fairturn.engine.planner import plan
from fairturn.engine.pricing import hourly_price
from fairturn.engine.snapshot import ActiveJob, Hold, Snapshot
from fairturn.engine.usage import Meter, metered


class Phase(IntEnum):
    """The order of what happens at one instant."""

    TIMER = 0
    TREE_CHANGE = 1
    SUBMISSION = 2
    JOB_CHANGE = 3


class Playback(ABC):
    """A subclass says how jobs behave."""

    def __init__(self, start: Snapshot, on_plan: Callable[[Snapshot, Plan], None] | None = None) -> None:
        """The snapshot's backlog is not read: waiting jobs are added with `enqueue`.

        `on_plan` sees every pass, so with it none is skipped for being sure to decide nothing.
        """
        self.now, self.settings, self.chooser = start.now, start.settings, start.chooser
        self._queues, self._on_plan = start.queues, on_plan
        self._backlog = MemoryBacklog()
        self._ledger = Ledger(start.chooser, start.active)
        self._holds = {hold.job.id: hold for hold in start.holds}
        self._turns = dict(start.last_turns)
        self._meter = start.meter.copy() if start.meter else Meter(start.chooser, start.settings.half_life)
        self._metered = {job.id: self._amounts(job) for job in start.active} if start.meter else {}
        self._events: list[tuple[float, Phase, int, Callable[[], None]]] = []
        self._sequence = itertools.count()
        self._renewal = -math.inf
        for job in start.active:
            self._set_timers(job)

    @property
    def active(self) -> dict[int, ActiveJob]:
        return self._ledger.active

    def play(self, until: float = math.inf, is_done: Callable[[], object] = lambda: False) -> None:
        """`is_done` is asked between instants."""
        while self._events and self._events[0][0] <= until and not is_done():
            self.now = max(self.now, self._events[0][0])
            self._apply_due_events()
            while self._run_pass():
                self._apply_due_events()

    def snapshot(self) -> Snapshot:
        active, holds = list(self.active.values()), list(self._holds.values())
        return Snapshot(
            self.now, self.chooser, self._backlog, active, holds, self._queues, self._turns, self.settings, self._meter
        )

    def at(self, when: float, action: Callable[[], None] = lambda: None, phase: Phase = Phase.TIMER) -> None:
        """Every event is followed by a pass, so one with no action only wakes the engine."""
        heapq.heappush(self._events, (when, phase, next(self._sequence), action))

    def enqueue(self, job: WaitingJob) -> None:
        self._backlog.discard(job)
        self._backlog.add(job)

    def dequeue(self, job: WaitingJob) -> None:
        self._backlog.discard(job)
        self._holds.pop(job.id, None)

    def reprioritise(self, before: WaitingJob, after: WaitingJob) -> None:
        self._backlog.discard(before)
        if after.id in self._holds:
            self._holds[after.id] = replace(self._holds[after.id], job=after)
        if after.id in self.active:
            self._ledger.start(replace(self._ledger.end(after.id), priority=after.priority))

    def change_tree(self, chooser: Chooser) -> None:
        self._meter_all(-1)
        self.chooser, self._ledger = chooser, Ledger(chooser, self.active.values())
        self._meter.set_tree(chooser)
        self._meter_all(1)

    def start(self, job: ActiveJob) -> None:
        self._ledger.start(job)
        amounts = self._metered[job.id] = self._amounts(job)
        self._meter.change(self.now, job.quota, job.user, amounts)
        self._set_timers(job)

    def set_stopping(self, job_id: int) -> None:
        for each in (job_id, *self.extras_of(job_id)):
            if not self.active[each].stopping:
                self._ledger.set_stopping(each)

    def extras_of(self, job_id: int) -> list[int]:
        extras = (self.active[each] for each in self._ledger.extras) if self.active[job_id].stretches else ()
        return [extra.id for extra in extras if extra.extra_of and extra.extra_of[0] == job_id]

    def release(self, job_id: int) -> ActiveJob:
        for extra_id in self.extras_of(job_id):
            self.release(extra_id)
        job = self._ledger.end(job_id)
        self._meter.change(self.now, job.quota, job.user, self._metered.pop(job_id, {}), -1)
        return job

    @abstractmethod
    def _admitted(self, admission: Admission) -> None: ...

    @abstractmethod
    def _told_to_stop(self, job_id: int, ending: Ending) -> None: ...

    @abstractmethod
    def _resize(self, growth: Sequence[Growth], shrunk: Sequence[int]) -> None: ...

    def _name(self, job_id: int) -> str:
        return f"job {job_id}"

    def _preempted_for(self, hold: Hold, victim: ActiveJob) -> str:
        if victim.quota == hold.job.lane.quota:
            return sharing_reasons.outranked(self._name(hold.job.id), hold.job.priority, victim.priority)
        return sharing_reasons.reclaimed(self._name(hold.job.id), self.chooser.tree.path(hold.shelter or ""))

    def _amounts(self, job: ActiveJob) -> Resources:
        price = sum(hourly_price(placed, self.chooser.cluster) for placed in job.placement)
        return metered(job.holds, job.placement, price)

    def _meter_all(self, sign: int) -> None:
        for job in self.active.values():
            self._meter.change(self.now, job.quota, job.user, self._metered[job.id], sign)

    def _set_timers(self, job: ActiveJob) -> None:
        if (deadline := lifecycle.deadline(job, self.settings)) is not None:
            self.at(deadline)
        if job.started_at + self.settings.min_runtime > self.now:
            self.at(job.started_at + self.settings.min_runtime)

    def _apply_due_events(self) -> None:
        while self._events and self._events[0][0] <= self.now:
            heapq.heappop(self._events)[-1]()

    def _run_pass(self) -> bool:
        if not (self._backlog or self._ledger.timed or self._ledger.elastic or self._on_plan):
            return False
        snapshot = self.snapshot()
        decided = plan(snapshot, booked=self._ledger)
        if self._on_plan:
            self._on_plan(snapshot, decided)
        if not decided:
            self._wake_for_budgets(snapshot)
            return False
        self._turns.update(decided.turns)
        for job_id, ending in decided.timeouts.items():
            self._told_to_stop(job_id, ending)
        for job_id in decided.dropped_holds:
            del self._holds[job_id]
        for claim in decided.claims:
            hold = self._holds[claim.hold.job.id] = claim.hold
            for job_id in claim.preempted:
                self._told_to_stop(job_id, Ending(Outcome.PREEMPTED, self._preempted_for(hold, self.active[job_id])))
        for admission in decided.admissions:
            self.dequeue(admission.job)
            self._admitted(admission)
        shrunk = [*decided.unwanted, *(each for claim in decided.claims for each in claim.shrunk)]
        if shrunk or decided.growth:
            self._resize(decided.growth, [each for each in shrunk if each in self.active])
        is_due = bool(self._events) and self._events[0][0] <= self.now
        return is_due or not decided.is_last or bool(self._on_plan or snapshot.tree.budgets)

    def _wake_for_budgets(self, snapshot: Snapshot) -> None:
        if snapshot.tree.budgets and self._backlog:
            renewal = min((budget.renews_at for budget in spent_budgets(snapshot).values()), default=self._renewal)
            if renewal != self._renewal:
                self._renewal = renewal
                self.at(renewal)
