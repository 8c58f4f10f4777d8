"""All that a pass knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from fairturn.domain.resources import Resources
from fairturn.domain.site.model import QueueRules, Settings
from fairturn.engine.backlog import Backlog, WaitingJob
from fairturn.engine.choices import Chooser
from fairturn.engine.placement import Placement
from fairturn.engine.tree import QuotaTree

AttemptId: TypeAlias = tuple[int, int]

_DEFAULT_RULES = QueueRules()


@dataclass(frozen=True, slots=True)
class ActiveJob:
    """A job whose attempt is charged to its quota: starting, running or stopping."""

    id: int
    quota: str
    holds: Resources
    started_at: float
    priority: int = 0
    preemptible: bool = True
    guarantee: Resources | None = None
    """Its leaf's min when it was admitted inside it; None for a borrower."""
    launched_at: float | None = None
    running_at: float | None = None
    time_limit: float | None = None
    stopping: bool = False
    attempt: int = 0
    """Its number. A job's next attempt occupies other room, which no older hold may count on."""
    placement: Placement = ()
    checkpointed_at: float | None = None
    """When this attempt last said that its work so far is safe."""

    @property
    def attempt_id(self) -> AttemptId:
        return self.id, self.attempt


@dataclass(frozen=True, slots=True)
class Hold:
    """Room kept for a job inside its guarantee, while the jobs that occupy it stop."""

    job: WaitingJob
    guarantee: Resources
    awaits: tuple[AttemptId, ...]
    """The stopping attempts whose room it will take."""
    placement: Placement = ()


@dataclass(frozen=True, slots=True)
class Snapshot:
    now: float
    chooser: Chooser
    """The quota tree and the cluster."""
    backlog: Backlog
    active: Sequence[ActiveJob] = ()
    holds: Sequence[Hold] = ()
    """Oldest first."""
    queues: Mapping[str, QueueRules] = field(default_factory=dict)
    last_turns: Mapping[str, int] = field(default_factory=dict)
    """By leaf: the number of the turn in which its queue was last served."""
    settings: Settings = field(default_factory=Settings)

    @property
    def tree(self) -> QuotaTree:
        return self.chooser.tree

    def rules(self, leaf: str) -> QueueRules:
        return self.queues.get(leaf, _DEFAULT_RULES)
