"""What the server answers. Times are ISO 8601, durations are seconds, and amounts are in base units.

A dry run saves nothing, so the `id` in its answer is None.
"""

from typing import Any, Literal, NamedTuple, TypedDict

Json = dict[str, Any]
Amounts = dict[str, float]
State = Literal["held", "queued", "starting", "running", "stopping", "succeeded", "failed", "cancelled"]


class LogPiece(NamedTuple):
    attempt: int
    offset: int
    data: bytes


class Spent(TypedDict):
    hours: Amounts
    cost: float


class Attempt(Spent):
    preempted: Spent
    number: int
    started_at: str
    running_at: str | None
    ended_at: str | None
    outcome: Literal["succeeded", "failed", "preempted", "recycled", "lost", "cancelled"] | None
    cause: str
    log_size: int
    name: str
    namespace: str
    pools: dict[str, str]


class Estimate(TypedDict):
    earliest: str | None
    latest: str | None
    note: str
    made_at: str | None


class Costs(TypedDict):
    hourly: float | None
    likely: float | None
    at_time_limit: float | None


class CostEstimate(Costs):
    pools: dict[str, str]
    run_time: float | None
    time_limit: float | None
    largest: Costs | None
    note: str


class JobBrief(TypedDict):
    id: str
    name: str
    state: State


class Job(JobBrief, Spent):
    preempted: Spent
    user: str
    quota: str
    queue: str
    priority: int
    preemptible: bool
    demand: Amounts
    position: int | None
    reason: str
    elastic_pods: dict[str, int]
    stuck: bool
    dashboard_command: str | None
    estimated_start: str | None
    estimate: Estimate | None
    after: list[str]
    time_limit: float | None
    time_left: int | None
    submitted_at: str
    ended_at: str | None
    warnings: list[str]
    attempts: list[Attempt]
    cost_estimate: CostEstimate | None
    would_borrow: bool | None
    sweep: str | None


class Event(TypedDict):
    id: str
    at: str
    kind: str
    state: State
    message: str
    job: str
    name: str
    user: str
    quota: str


class Counts(TypedDict):
    held: int
    queued: int
    starting: int
    running: int
    stopping: int
    succeeded: int
    failed: int
    cancelled: int


class SweepBrief(JobBrief):
    counts: Counts


class Sweep(SweepBrief):
    user: str
    quota: str
    size: int
    max_running: int | None
    parameters: list[str]
    entrypoint: str
    warnings: list[str]
    submitted_at: str
    ended_at: str | None


class SweepJob(JobBrief):
    cause: str
    parameters: dict[str, str]


class Link(TypedDict):
    name: str
    job: str | None
    sweep: Sweep | None
    state: State
    quota: str
    demand: Amounts
    after: list[str]
    warnings: list[str]
    examples: list[str]


class Chain(TypedDict):
    links: list[Link]


class Run(TypedDict):
    id: str
    due_at: str | None
    at: str
    result: str
    message: str
    jobs: list[JobBrief]
    sweeps: list[SweepBrief]


class ScheduleBrief(TypedDict):
    id: str
    name: str
    user: str
    cron: str
    in_words: str
    time_zone: str
    overlap: Literal["skip", "queue", "allow", "replace"]
    paused: bool
    next_times: list[str]
    summary: str
    quotas: list[str]
    expires_at: str | None
    last_run: Run | None
    created_at: str


class Schedule(ScheduleBrief):
    file: str
    overrides: dict[str, str]
    upload: str | None
    warnings: list[str]


class Template(TypedDict):
    id: str
    name: str
    description: str
    department: str | None
    author: str | None
    demand: Amounts
    upload: str | None
    version: int
    updated_at: str
    source: str


class Token(TypedDict):
    id: str
    name: str
    user: str
    scope: Literal["read", "write"]
    actions: list[Literal["read", "submit", "control", "manage"]]
    quotas: list[str]
    created_at: str
    expires_at: str


class NewToken(Token):
    token: str


class Role(TypedDict):
    department: str
    role: str
    manager: bool
    max_priority: int
    from_sign_on: bool


class Me(TypedDict):
    user: str
    email: str
    account: str
    site_admin: bool
    roles: list[Role]
    quotas: list[str]
    token: Token
