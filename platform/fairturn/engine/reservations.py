"""Room kept for jobs that have waited long, and what the jobs behind them may still take."""

import bisect
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from fairturn.engine.backlog import Lane, WaitingJob
from fairturn.engine.ledger import Ledger
from fairturn.engine.order import Place
from fairturn.engine.placement import Pods, Room, Slot, on_node, place
from fairturn.engine.slots import Amounts
from fairturn.engine.snapshot import ActiveJob, Snapshot
from fairturn.engine.tree import user_of

MOST_BINDING = 100
"""A job is tried against no more reservations than this, which bounds the work of a pass."""
_MOST_MOMENTS = 256


@dataclass(slots=True)
class Reservation:
    job: WaitingJob
    kept: Mapping[Slot, int]
    """What it will want. With no planned start, that is on every node that could take a pod which does not fit."""
    planned_start: float | None = None
    released: Amounts[Slot] = field(default_factory=Amounts)
    """What the jobs that end by then hold."""


class Reservations:
    """Those of one pass. Each is worked out only when another job could start but for it."""

    def __init__(self, snapshot: Snapshot, ledger: Ledger, place_of: Callable[[WaitingJob], Place]) -> None:
        self._now, self._ledger, self._place_of = snapshot.now, ledger, place_of
        self.owed_up_to = snapshot.now - snapshot.settings.reserve_after
        self._owed: list[tuple[Place, WaitingJob]] = []
        self._owed_ids: set[int] = set()
        self._worked_out: dict[int, Reservation | None] = {}
        self.stands_still = False
        """The ledger will not change, so jobs of one kind are owed the same."""
        self._by_kind: dict[Hashable, Reservation | None] = {}
        self._released: dict[int, Amounts[Slot]] = {}

    def __bool__(self) -> bool:
        return bool(self._owed)

    def consider(self, job: WaitingJob) -> None:
        """For the first job of a lane, unless it is blocked."""
        if job.submitted_at <= self.owed_up_to and not self.is_owed(job):
            bisect.insort(self._owed, (self._place_of(job), job), key=lambda each: each[0])
            self._owed_ids.add(job.id)

    def withdraw(self, job: WaitingJob) -> None:
        """It has had its turn, or is blocked."""
        if self.is_owed(job):
            del self._owed[self.count_ahead(job)]
            self._owed_ids.remove(job.id)

    def started(self, job: ActiveJob) -> None:
        # One that had room may lack it now.
        self._worked_out = {job_id: each for job_id, each in self._worked_out.items() if each}
        shelter = self._ledger.tree.shelter(job.quota, job.guarantee, job.shared_by)
        if shelter and "_sheltered" in self.__dict__:
            self._sheltered[shelter].add(self._ledger.footprints[job.id])
        if (ends_by := job.ends_by(self._now)) is None:
            return
        self._released.clear()
        if "_endings" in self.__dict__:
            bisect.insort(self._endings, (ends_by, job.id))
        for each in filter(None, self._worked_out.values()):
            if self._ends_by(job, each.planned_start):
                each.released.add(self._ledger.footprints[job.id])

    def forget_plans(self) -> None:
        """After jobs were told to stop, or taken back."""
        self._worked_out.clear()
        self._released.clear()
        for name in ("_endings", "_sheltered"):
            self.__dict__.pop(name, None)

    def planned_starts(self) -> dict[int, float | None]:
        return {job_id: each.planned_start for job_id, each in self._worked_out.items() if each}

    def of(self, job: WaitingJob) -> Reservation | None:
        if job.id not in self._worked_out:
            self._worked_out[job.id] = self._like_its_kind(job) if self.stands_still else self._work_out(job)
        return self._worked_out[job.id]

    def _like_its_kind(self, job: WaitingJob) -> Reservation | None:
        if (kind := self._ledger.chooser.kind_of(job.lane)) not in self._by_kind:
            self._by_kind[kind] = self._work_out(job)
        like = self._by_kind[kind]
        return like and replace(like, job=job)

    def is_owed(self, job: WaitingJob) -> bool:
        return job.id in self._owed_ids

    def count_ahead(self, job: WaitingJob) -> int:
        return bisect.bisect_left(self._owed, self._place_of(job), key=lambda each: each[0]) if self._owed else 0

    def binding(self, job: WaitingJob, shelter: str | None) -> Iterator[Reservation]:
        """Those ahead of the job, that it could still be running at the start of, and that no guarantee lifts."""
        ends_by = math.inf if job.lane.time_limit is None else self._now + job.lane.time_limit
        ahead = (other for _, other in self._owed[: self.count_ahead(job)])
        for other in itertools.islice((each for each in ahead if self._competes(each, job, shelter)), MOST_BINDING):
            if (each := self.of(other)) and (each.planned_start is None or ends_by > each.planned_start):
                yield each

    def spare(self, reservation: Reservation, slot: Slot) -> float:
        """What a job behind it may take there."""
        if slot not in reservation.kept:
            return math.inf
        return self._room(reservation.job.lane, slot) + reservation.released[slot] - reservation.kept[slot]

    def in_the_way(
        self, job: WaitingJob, shelter: str | None, wanted: Mapping[Slot, int], replaced: tuple[ActiveJob, ...] = ()
    ) -> tuple[Reservation, Slot] | None:
        """The first reservation that would be short of something if the job took this, in place of those jobs."""
        for each in self.binding(job, shelter):
            lasting = [other for other in replaced if not self._ends_by(other, each.planned_start)]
            for slot, amount in wanted.items():
                if slot in each.kept:
                    more = amount - sum(self._ledger.occupied(other, slot) for other in lasting)
                    if more > max(0, self.spare(each, slot)):
                        return each, slot
        return None

    def room(self, job: WaitingJob, shelter: str | None) -> Room:
        """What is free now and reserved for no job ahead."""
        if not (binding := list(self.binding(job, shelter))):
            return self._ledger.free_now
        return lambda slot: min(self._ledger.free_now(slot), *(self.spare(each, slot) for each in binding))

    def _competes(self, ahead: WaitingJob, job: WaitingJob, shelter: str | None) -> bool:
        chooser = self._ledger.chooser
        if shelter and shelter not in chooser.tree.upwards(ahead.lane.quota):
            return False
        if chooser.cluster.pools or ahead.lane.quota == job.lane.quota:
            return True
        return any(slot in self._ledger.wanted(job.lane) for slot, _ in chooser.needs(ahead.lane).limited)

    def _ends_by(self, job: ActiveJob, moment: float | None) -> bool:
        ends_by = job.ends_by(self._now)
        return moment is not None and ends_by is not None and ends_by <= moment

    def _work_out(self, job: WaitingJob) -> Reservation | None:
        lane, ledger = job.lane, self._ledger
        wanted = ledger.wanted(lane)
        if self._has_room(lane):
            return None
        if ledger.lacks_as_a_user(lane):
            # Only its own user's jobs can let it in, so nobody else waits for it.
            own = {slot: amount for slot, amount in wanted.items() if user_of(slot[0]) is not None}
            return self._by_quota(job, own) or Reservation(job, own)
        if self._fit(lane, self._room_beside_owners(lane)) is None:
            return None
        planned = self._by_quota(job, wanted)
        if planned and ledger.chooser.cluster.pools:
            planned = self._by_nodes(job, planned.planned_start or self._now)
        return planned or self._unplanned(job)

    def _by_quota(self, job: WaitingJob, wanted: Mapping[Slot, int]) -> Reservation | None:
        """At the first moment when these quotas would have room, if running jobs ran to their time limits."""
        room = {slot: free for slot in wanted if (free := self._room(job.lane, slot)) < math.inf}
        start, released = self._now, Amounts[Slot]()
        for moment, job_id in self._endings:
            if moment > start and all(wanted[slot] <= room[slot] + released[slot] for slot in room):
                break
            start, footprint = moment, self._ledger.footprints[job_id]
            released.add({slot: footprint[slot] for slot in room if slot in footprint})
        fits = all(wanted[slot] <= room[slot] + released[slot] for slot in room)
        return Reservation(job, wanted, start, released) if fits else None

    def _by_nodes(self, job: WaitingJob, soonest: float) -> Reservation | None:
        """The same for its pods. More room only helps, so the moment can be found by halving."""

        def at(moment: float) -> Reservation | None:
            released = self._released_by(bisect.bisect_right(self._endings, (moment, math.inf)))
            kept = self._fit(job.lane, lambda slot: self._room(job.lane, slot) + released[slot])
            return None if kept is None else Reservation(job, kept, moment, Amounts(released))

        moments = sorted({soonest, *(moment for moment, _ in self._endings if moment > soonest)})
        if found := at(soonest):
            return found
        first = bisect.bisect_left(moments, True, lo=1, key=lambda moment: at(moment) is not None)
        return at(moments[first]) if first < len(moments) else None

    def _released_by(self, count: int) -> Amounts[Slot]:
        """What the first so many jobs to end hold. Reservations ask about the same few moments."""
        if count not in self._released:
            if len(self._released) >= _MOST_MOMENTS:
                self._released.clear()
            known = max((each for each in self._released if each < count), default=0)
            released = self._released[count] = Amounts(self._released.get(known, {}))
            for _, job_id in self._endings[known:count]:
                released.add(self._ledger.footprints[job_id])
        return self._released[count]

    @cached_property
    def _endings(self) -> list[tuple[float, int]]:
        jobs = (self._ledger.active[job_id] for job_id in self._ledger.timed)
        endings = ((job.ends_by(self._now), job.id) for job in jobs if not job.stopping)
        return sorted((max(moment, self._now), job_id) for moment, job_id in endings if moment is not None)

    def _fit(self, lane: Lane, room: Room) -> Mapping[Slot, int] | None:
        if not _suffices(room, self._ledger.wanted(lane)):
            return None
        placement = self._ledger.fit(lane, room, None if lane.preemptible else lane.quota, room).placement
        return None if placement is None else self._ledger.wanted(lane, placement)

    def _room(self, lane: Lane, slot: Slot) -> float:
        room = self._ledger.free_when_settled(slot) + self._ledger.shrinkable(slot)
        if lane.preemptible or slot[0] != lane.quota or slot[1] not in self._ledger.tree.governed:
            return room
        return min(room, self._ledger.guarantee_left_when_settled(slot))

    def _room_beside_owners(self, lane: Lane) -> Room:
        """What there would be if only other queues' jobs inside their guarantees were left."""
        others = [held for quota, held in self._sheltered.items() if quota not in self._ledger.tree.upwards(lane.quota)]
        return lambda slot: self._ledger.limit(slot) - sum(held.get(slot, 0) for held in others)

    @cached_property
    def _sheltered(self) -> dict[str, Amounts[Slot]]:
        """What is held inside each guarantee."""
        sheltered: dict[str, Amounts[Slot]] = defaultdict(Amounts)
        for job in self._ledger.active.values():
            if job.guarantee is not None and (
                quota := self._ledger.tree.shelter(job.quota, job.guarantee, job.shared_by)
            ):
                sheltered[quota].add(self._ledger.footprints[job.id])
        return sheltered

    def _unplanned(self, job: WaitingJob) -> Reservation:
        """What must come free under a lower quota comes free above it and on nodes too, so need not stand idle."""
        wanted, released, lacking = self._ledger.wanted(job.lane), Amounts[Slot](), Amounts[str]()
        for slot, amount in wanted.items():  # lowest first
            released[slot] = lacking[slot[1]]
            if slot[0] != self._ledger.tree.root.name:
                lacking[slot[1]] = int(max(lacking[slot[1]], amount - self._room(job.lane, slot)))
        return Reservation(job, wanted if any(lacking.values()) else self._anywhere(job.lane), None, released)

    def _has_room(self, lane: Lane) -> bool:
        ledger = self._ledger
        if not ledger.has_quota_for(lane) or not (lane.preemptible or ledger.possible_shelters(lane)):
            return False
        return ledger.fit(lane, ledger.free_now, None if lane.preemptible else lane.quota).placement is not None

    def _anywhere(self, lane: Lane) -> Mapping[Slot, int]:
        """Groups that fit keep their places. There is no telling where the others will first find room."""
        kept, choices = Counter(self._ledger.wanted(lane)), self._ledger.chooser.choices(lane)
        homeless = []
        for pods in choices.groups if lane.preemptible else choices.guaranteed:
            if placement := place([pods], lambda slot: self._room(lane, slot) - kept[slot]).placement:
                kept.update(placement[0].on_nodes())
                kept.update(next(option.quota for option in pods.options if option.pool == placement[0].pool))
            else:
                homeless.append(pods)
        for pods in homeless:
            kept.update(self._on_every_node(pods))
        return kept

    def _on_every_node(self, pods: Pods) -> Counter[Slot]:
        kept: Counter[Slot] = Counter()
        for option in pods.options:
            wanted = dict(option.quota)
            for node in option.nodes or ():
                slots = {on_node(node.name, name): amount for name, amount in pods.on(option).needs.items()}
                if count := int(min(pods.replicas, *(self._ledger.limit(slot) // slots[slot] for slot in slots))):
                    wanted |= {slot: amount * count for slot, amount in slots.items()}
            kept |= Counter(wanted)  # a pool is several options if it has several slices
        return kept


def _suffices(room: Room, wanted: Mapping[Slot, int]) -> bool:
    return all(amount <= room(slot) for slot, amount in wanted.items())
