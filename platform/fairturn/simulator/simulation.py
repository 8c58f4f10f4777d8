"""Playing a scenario: the engine decides, and scripted jobs behave as they were told to."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from fairturn.domain.shape import Shape
from fairturn.domain.site.model import QuotaNode
from fairturn.domain.states import FINISHED, Outcome, State
from fairturn.engine import elastic, lifecycle, reasons, sharing_reasons
from fairturn.engine.backlog import Lane, MemoryBacklog, WaitingJob
from fairturn.engine.choices import Chooser
from fairturn.engine.cluster import Cluster
from fairturn.engine.explain import Explainer
from fairturn.engine.lifecycle import Ending, Tally
from fairturn.engine.placement import Placement
from fairturn.engine.plan import Admission, Growth, Plan
from fairturn.engine.snapshot import Snapshot
from fairturn.engine.tree import QuotaTree
from fairturn.engine.usage import Meter
from fairturn.simulator.playback import Phase, Playback
from fairturn.simulator.scenario import JobChange, Scenario, ScriptedJob

_CANCELLED = Ending(Outcome.CANCELLED, "Cancelled")
_SUCCEEDED = Ending(Outcome.SUCCEEDED)
_NO_SHAPE = Shape()


@dataclass(slots=True)
class SimulatedAttempt:
    start: float
    stuck: bool
    placement: Placement
    ending: Ending | None = None
    end: float | None = None
    extras: tuple[tuple[float, int], ...] = ()
    """From each moment, how many pods it had grown by."""


@dataclass(slots=True)
class SimulatedJob:
    script: ScriptedJob
    waiting: WaitingJob
    state: State | None = State.QUEUED
    """None if it was refused."""
    reason: str = ""
    attempts: list[SimulatedAttempt] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    not_before: float = 0
    cancelled: bool = False
    unmet: int = 0
    """How many of the jobs that it comes after have yet to succeed."""


class Simulation(Playback):
    def __init__(self, scenario: Scenario, on_plan: Callable[[Snapshot, Plan], None] | None = None) -> None:
        self.scenario, site = scenario, scenario.site
        self._cluster = Cluster(site.pools, gang_scheduler=site.settings.gang_scheduler)
        chooser = self._chooser_for(site.tree)
        meter = Meter(chooser, site.settings.half_life, scenario.origin)
        super().__init__(
            Snapshot(0, chooser, MemoryBacklog(), queues=site.queues, settings=site.settings, meter=meter), on_plan
        )
        self.jobs: dict[str, SimulatedJob] = {}
        self._by_id: list[SimulatedJob] = []
        self._lanes: dict[object, Lane] = {}
        self._dependants: dict[str, list[SimulatedJob]] = defaultdict(list)
        self._extra_ids = itertools.count(-1, -1)
        self.concluded = 0
        """How many jobs have finished or were refused."""
        for tree_change in scenario.tree_changes:
            self.at(tree_change.at, partial(self._change_tree, tree_change.tree), Phase.TREE_CHANGE)
        for script in scenario.jobs:
            self.at(script.at, partial(self._submit, script), Phase.SUBMISSION)
        for job_change in scenario.job_changes:
            self.at(job_change.at, partial(self._change_job, job_change), Phase.JOB_CHANGE)

    def run(self, on_instant: Callable[[], object] = lambda: None) -> None:
        until = self.scenario.until
        self.play(math.inf if until is None else until, on_instant)
        if until is not None:
            self.now = until

    def reason(self, job: SimulatedJob) -> str:
        """Once the run is over: why it waits, or else how it came to its state."""
        if job.state is not State.QUEUED:
            return job.reason
        if job.unmet:
            return sharing_reasons.waiting_for([name for name in job.script.spec.after if not self._succeeded(name)])
        if job.not_before > self.now:
            return reasons.backing_off(
                job.reason, job.not_before - self.now, job.tally.recycles, self.settings.max_recycles
            )
        return self._explainer.standing(job.waiting).reason

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.snapshot())

    def _chooser_for(self, root: QuotaNode, former: QuotaTree | None = None) -> Chooser:
        site = self.scenario.site
        limits = {each.quota: each.member_limits for each in site.departments if each.member_limits}
        return Chooser(QuotaTree(root, site.settings.oversell, former, limits), self._cluster)

    def _change_tree(self, root: QuotaNode) -> None:
        self.change_tree(self._chooser_for(root, self.chooser.tree))

    def _lane(self, like: Lane) -> Lane:
        placing = like.shape.groups and like.shape.key
        flags = (like.preemptible, like.time_limit, like.was_preempted)
        key = (like.quota, like.user, frozenset(like.demand.items()), placing, flags)
        return self._lanes.get(key) or self._lanes.setdefault(key, replace(like, id=len(self._lanes)))

    def _shape(self, script: ScriptedJob) -> Shape:
        if not self._cluster.pools and not any(group.is_elastic for group in script.spec.groups):
            return _NO_SHAPE
        leaf = self.chooser.tree.nodes.get(script.quota)
        return Shape.of(script.spec, self.scenario.site.pool_orders, next(iter(leaf.namespaces if leaf else ()), None))

    def _submit(self, script: ScriptedJob) -> None:
        spec = script.spec
        lane = self._lane(
            Lane(0, script.quota, spec.demand, spec.preemptible, self._shape(script), script.user, spec.time_limit)
        )
        job = SimulatedJob(script, WaitingJob(len(self._by_id), lane, spec.priority or 0, self.now))
        self.jobs[script.name] = job
        self._by_id.append(job)
        if refusal := self.chooser.impossibility(lane) or elastic.never_grows(self.chooser, lane):
            self._conclude(job, None, refusal)
            return
        for name in spec.after:
            parent = self.jobs.get(name)
            if parent and parent.state in (None, State.FAILED, State.CANCELLED):
                self._conclude(job, State.CANCELLED, _abandoned(parent))
                return
            if not self._succeeded(name):
                job.unmet += 1
                self._dependants[name].append(job)
        self._enqueue(job)

    def _succeeded(self, name: str) -> bool:
        return name in self.jobs and self.jobs[name].state is State.SUCCEEDED

    def _conclude(self, job: SimulatedJob, state: State | None, reason: str) -> None:
        job.state, job.reason = state, reason
        ended = [job]
        for parent in ended:
            self.concluded += 1
            for dependant in self._dependants.pop(parent.script.name, ()):
                if parent.state is State.SUCCEEDED:
                    dependant.unmet -= 1
                    self._enqueue(dependant)
                elif dependant.state is State.QUEUED:
                    dependant.state, dependant.reason = State.CANCELLED, _abandoned(parent)
                    ended.append(dependant)

    def _enqueue(self, job: SimulatedJob) -> None:
        if job.state is State.QUEUED and job.not_before <= self.now and not job.unmet:
            self.enqueue(job.waiting)

    def _change_job(self, change: JobChange) -> None:
        job = self.jobs[change.job]
        if job.state is None or job.state in FINISHED:
            return
        if change.priority is not None:
            before, job.waiting = job.waiting, replace(job.waiting, priority=change.priority)
            self.reprioritise(before, job.waiting)
            self._enqueue(job)
        if change.cancel:
            job.cancelled = True
            if job.state is State.QUEUED:
                self.dequeue(job.waiting)
                self._conclude(job, State.CANCELLED, _CANCELLED.cause)
            elif job.state is not State.STOPPING:
                self._told_to_stop(job.waiting.id, _CANCELLED)

    def _name(self, job_id: int) -> str:
        return self._by_id[job_id].script.name

    def _admitted(self, admission: Admission) -> None:
        job = self._by_id[admission.job.id]
        attempt = SimulatedAttempt(self.now, len(job.attempts) < job.script.stuck, admission.placement)
        job.attempts.append(attempt)
        job.state, job.reason = State.STARTING if attempt.stuck else State.RUNNING, ""
        if not attempt.stuck:
            self.at(self.now + job.script.runs, partial(self._finish, job, attempt))
        active = admission.started(self.now, len(job.attempts), is_running=not attempt.stuck)
        if (lane := admission.job.lane).shape.elastic_groups:
            attempt.placement = elastic.with_dormant_groups(self.chooser, lane, admission.placement)
            active = replace(active, stretches=elastic.stretches(lane, attempt.placement))
        self.start(active)

    def _resize(self, growth: Sequence[Growth], shrunk: Sequence[int]) -> None:
        for each in growth:
            self.start(each.started(next(self._extra_ids), self.active[each.job_id], self.now))
            self._note_size(each.job_id)
        for extra in map(self.active.__getitem__, shrunk):
            assert extra.extra_of
            self.set_stopping(extra.id)
            job_id = extra.extra_of[0]
            self.at(self.now + self._by_id[job_id].script.stops_in, partial(self._shrunk, job_id, extra.id))

    def _shrunk(self, job_id: int, extra_id: int) -> None:
        if extra_id in self.active:  # else it has gone with its job
            self.release(extra_id)
            self._note_size(job_id)

    def _note_size(self, job_id: int) -> None:
        attempt = self._by_id[job_id].attempts[-1]
        earlier = (each for each in attempt.extras if each[0] < self.now)
        attempt.extras = (*earlier, (self.now, len(self.extras_of(job_id))))

    def _finish(self, job: SimulatedJob, attempt: SimulatedAttempt) -> None:
        if attempt.ending is None:
            fails = job.tally.retries < job.script.fails
            self._told_to_stop(job.waiting.id, Ending(Outcome.FAILED, "Failed, as scripted") if fails else _SUCCEEDED)

    def _told_to_stop(self, job_id: int, ending: Ending) -> None:
        job = self._by_id[job_id]
        attempt = job.attempts[-1]
        attempt.ending = ending
        job.state, job.reason = State.STOPPING, ending.cause
        if job.script.stops_in:
            self.set_stopping(job_id)
        ran_for = 0 if attempt.stuck else self.now - attempt.start
        self.at(self.now + job.script.stops_in, partial(self._release, job, ending, ran_for))

    def _release(self, job: SimulatedJob, ending: Ending, ran_for: float) -> None:
        job.attempts[-1].end = self.now
        self.release(job.waiting.id)
        sequel = lifecycle.sequel(
            ending, job.tally, ran_for=ran_for, retries=job.script.spec.retries, settings=self.settings
        )
        job.tally = sequel.tally
        if sequel.state is not State.QUEUED:
            self._conclude(job, sequel.state, sequel.reason)
        elif job.cancelled:
            self._conclude(job, State.CANCELLED, _CANCELLED.cause)
        else:
            pools = (self._cluster.pools[placed.pool] for placed in job.attempts[-1].placement)
            job.waiting = replace(job.waiting, lane=self._lane(lifecycle.next_lane(job.waiting.lane, ending, pools)))
            job.state, job.reason, job.not_before = sequel.state, sequel.reason, self.now + sequel.backoff
            self.at(job.not_before, partial(self._enqueue, job))


def _abandoned(parent: SimulatedJob) -> str:
    fate = {None: "was refused", State.FAILED: "failed"}.get(parent.state, "was cancelled")
    return f"Cancelled: it comes after {parent.script.name}, which {fate}"
