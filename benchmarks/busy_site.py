"""Fills an empty database with a busy site: six departments, a month of history, long queues and a large sweep.

Every user's password is their name. Sign in as `admin`, `speech-manager` or `speech-intern-1`.
"""

import argparse
import itertools
import logging
import math
import operator
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from fairturn.home import Home
from fairturn.server import startup

DEPARTMENTS = {"speech": 5, "text": 6, "vision": 4, "ranking": 3, "robotics": 1, "search": 2}
"""Each with its share of the jobs."""
INTERN = "speech-intern-1"
SIGNED_IN = (INTERN, "speech-manager", "admin")
_WORK = ("train", "finetune", "evaluate", "embed", "distil", "index")
_THINGS = ("encoder", "ranker", "detector", "tagger", "planner", "retriever")
_SIZES = ((2, 4, 0), (4, 8, 0), (8, 16, 0), (1, 8, 1), (2, 8, 2), (1, 16, 4))  # workers, CPUs, GPUs
_STARTUP = timedelta(seconds=40)


@dataclass(frozen=True, slots=True)
class _Pattern:
    job: Any
    charges: Any
    weight: int


@dataclass(slots=True)
class _Life:
    like: _Pattern
    name: str
    priority: int
    submitted: datetime
    began: datetime | None = None
    ended: datetime | None = None
    state: str = "queued"


def site_file() -> dict[str, Any]:
    def amounts(cpu: int, gpu: int) -> dict[str, int]:
        return {"cpu": cpu, "gpu": gpu}

    def subtree(name: str) -> dict[str, Any]:
        shares = {"production": amounts(384, 16), "research": amounts(256, 16), "interns": {}}
        children = [{"name": f"{name}-{leaf}", "min": least} for leaf, least in shares.items()]
        budget = {"cost": 150_000, "per": "month"}
        return {"name": name, "min": amounts(640, 32), "max": amounts(1280, 64), "budget": budget, "children": children}

    def department(name: str) -> dict[str, Any]:
        roles = [
            {"name": "manager", "max_priority": 9, "manager": True},
            {"name": "engineer", "quotas": [f"{name}-production", f"{name}-research"], "max_priority": 5},
            {"name": "intern", "quotas": [f"{name}-interns"], "max_priority": 1},
        ]
        members = [{"user": f"{name}-{role}-{n}", "role": role} for role in ("engineer", "intern") for n in (1, 2, 3)]
        members.append({"user": f"{name}-manager", "role": "manager"})
        return {"name": name, "quota": name, "roles": roles, "members": members}

    gpu_node = {"cpu": 96, "memory": "900Gi", "gpu": 8}
    return {
        "tree": {"name": "root", "max": amounts(4864, 192), "children": list(map(subtree, DEPARTMENTS))},
        "departments": list(map(department, DEPARTMENTS)),
        "settings": {"webhook_hosts": ["http://127.0.0.1:9000"]},
        "pools": [
            {
                "name": "cpu",
                "selector": {"pool": "cpu"},
                "nodes": 40,
                "node": {"cpu": 64, "memory": "256Gi"},
                "price": 3,
            },
            *(
                {"name": name, "selector": {"pool": name}, "nodes": nodes, "node": gpu_node, "price": price}
                | {"gpu_model": name.upper()}
                for name, nodes, price in (("a100", 16, 30), ("h100", 8, 55))
            ),
        ],
    }


def fill(jobs: int, waiting: int) -> None:
    """History is written in bulk, after the pattern of real submissions. What runs now is admitted by real passes."""
    from django.contrib.auth.hashers import make_password
    from django.contrib.auth.models import User
    from django.db import connection, transaction

    from apps.accounts.services import ensure_admin
    from apps.billing import posting
    from apps.jobs import attempts, feed
    from apps.scheduler import metering, passes, sync
    from apps.siteconfig import services
    from fairturn.domain.fields import read_data

    services.apply(actor=ensure_admin("admin"), documents=[read_data(site_file())])
    for name in SIGNED_IN:
        User.objects.filter(username=name).update(password=make_password(name))
    with transaction.atomic():
        _write(_lives(jobs, waiting, _patterns()))
        _add_the_interns_things(User.objects.get(username=INTERN))
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")
    # What the workers would have kept up with as the month went by.
    posting.post(math.inf)
    metering.take_reading()
    sync.mark_fresh()
    passes.run_pass()
    with transaction.atomic():
        for attempt in attempts.open_attempts():
            attempts.mark_running(attempt)
    feed.catch_up()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE" if connection.vendor == "postgresql" else "ANALYZE")


def _patterns() -> list[_Pattern]:
    from django.contrib.auth.models import User

    from apps.jobs import lanes, submission
    from apps.quotas.selectors import StoredTree
    from fairturn.domain.fields import read_data
    from fairturn.domain.specfile import read_spec

    stored, patterns = StoredTree(), []
    for user in User.objects.filter(is_superuser=False).order_by("id"):
        for leaf, (workers, cpu, gpu) in itertools.product(stored.usable_leaves(user), _SIZES):
            group = {"replicas": workers, "resources": {"cpu": cpu, "memory": f"{cpu * 2}Gi", "gpu": gpu}}
            data = {"entrypoint": "python train.py", "resources": {"cpu": 1}, "workers": [group], "time_limit": "4h"}
            job = submission.unchecked(user, submission.Submission(read_spec(read_data(data))), leaf, stored)
            job.lane = lanes.saved(job.lane)
            patterns.append(_Pattern(job, job.spec.charges, DEPARTMENTS[leaf.partition("-")[0]]))
    return patterns


def _lives(jobs: int, waiting: int, patterns: list[_Pattern]) -> list[_Life]:
    """In order of submission: a month of those that ended, then a day of those that wait."""
    rng, now, lives = random.Random(1), datetime.now(UTC), []
    for n, pattern in enumerate(rng.choices(patterns, [each.weight for each in patterns], k=jobs)):
        name = f"{rng.choice(_WORK)}-{rng.choice(_THINGS)}-{rng.randrange(1000)}"
        life = _Life(pattern, name, rng.choice((0, 0, 0, 1)), now - timedelta(days=(jobs - n) / max(1, waiting)))
        if n < jobs - waiting:
            life.submitted = now - timedelta(hours=720 - 712 * n / (jobs - waiting))
            life.began = life.submitted + timedelta(minutes=min(200, rng.expovariate(1 / 15)))
            life.ended = life.began + _STARTUP + timedelta(minutes=min(240, rng.expovariate(1 / 40)))
            life.state = rng.choices(("succeeded", "failed", "cancelled"), (90, 7, 3))[0]
        lives.append(life)
    return lives


def _write(lives: list[_Life]) -> None:
    from apps.jobs.inserting import insert_like
    from apps.jobs.models import Allocation, Attempt, Event, Feed, Job

    kind = operator.attrgetter("user_id", "department_id", "queue_id", "lane_id", "stored_spec")
    names = ("user", "department", "queue", "lane", "stored_spec")
    own = ("name", "priority", "state", "submitted_at", "ended_at")
    rows = ((*kind(each.like.job), each.name, each.priority, each.state, each.submitted, each.ended) for each in lives)
    insert_like(lives[0].like.job, (*names, *own), rows)
    jobs = dict(zip(Job.objects.order_by("id").values_list("id", flat=True), lives, strict=True))
    events = sorted(event for job_id, life in jobs.items() for event in _events(job_id, life))
    numbered = ((*event, number) for number, event in enumerate(events, 1))
    insert_like(Event(), ("at", "job", "state", "kind", "message", "number"), numbered)
    Feed.objects.update_or_create(pk=1, defaults={"last_number": len(events)})
    attempts = (
        (job_id, f"fairturn-{job_id}", life.state, life.began, life.began + _STARTUP, life.ended)
        for job_id, life in jobs.items()
        if life.began
    )
    insert_like(Attempt(number=1), ("job", "name", "outcome", "started_at", "running_at", "ended_at"), attempts)
    allocations = (
        (attempt_id, jobs[job_id].began, jobs[job_id].ended, *_allocation(charge))
        for attempt_id, job_id in Attempt.objects.order_by("id").values_list("id", "job")
        for charge in jobs[job_id].like.charges
    )
    insert_like(
        Allocation(), ["attempt", "since", "until", "group", "replicas", "each", "needs", "pool", "price"], allocations
    )


def _events(job_id: int, life: _Life) -> Iterator[tuple[datetime, int, str, str, str]]:
    yield life.submitted, job_id, "queued", "submitted", "Submitted"
    if life.began and life.ended:
        yield life.began, job_id, "starting", "starting", "Admitted on borrowed room"
        yield life.began + _STARTUP, job_id, "running", "running", ""
        yield life.ended, job_id, life.state, life.state, ""


def _allocation(charge: Any) -> tuple[object, ...]:
    gpus = charge.each.get("nvidia.com/gpu", 0)
    price = charge.replicas * (gpus * 3750 or charge.each["cpu"] * 47)
    return charge.group, charge.replicas, charge.each, charge.each, "a100" if gpus else "cpu", price


def _add_the_interns_things(intern: Any) -> None:
    """A sweep, a long log, a template, a schedule and a subscription."""
    from apps.jobs import chains, logs, templates
    from apps.jobs.models import Attempt
    from apps.notifications.services import subscribe
    from apps.schedules import services as schedules
    from fairturn.backends.base import LogPiece
    from fairturn.domain.chains import read_chain
    from fairturn.domain.fields import read_data

    grid = {"rate": {"from": 1, "to": 100}, "seed": {"from": 1, "to": 100}}
    sweep = {"name": "tune", "entrypoint": "python train.py {{rate}} {{seed}}", "resources": {"cpu": 1}}
    links = read_chain([read_data(sweep | {"sweep": {"grid": grid, "max_running": 20}})], read_data({}))
    chains.submit(actor=intern, chain=chains.Chain(links))
    if attempt := Attempt.objects.filter(job__user=intern).order_by("id").last():
        megabyte = b"".join(b"step %07d of epoch 3: loss 0.1234, 512 samples/s\n" % n for n in range(20_000))
        for _ in range(100):
            logs.append(attempt, LogPiece(megabyte, {}))
    source = "{entrypoint: python report.py, resources: {cpu: 1}}"
    department = templates.choose_department(intern, "speech")
    templates.create(actor=intern, department_id=department, stated=read_data({"name": "report", "source": source}))
    schedules.save(actor=intern, wish=schedules.Wish(read_data({"cron": "0 6 1 1 *"}), source, None))
    wanted = {"channel": "webhook", "address": "http://127.0.0.1:9000/jobs", "paused": True}
    subscribe(actor=intern, wanted=read_data(wanted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", required=True, help="A new folder. FAIRTURN_DATABASE_URL is honoured.")
    parser.add_argument("--jobs", type=int, default=100_000, help="Besides the sweep's 10,000.")
    parser.add_argument("--waiting", type=int, default=20_000)
    options = parser.parse_args()
    startup.load_django(Home.locate(options.home))
    startup.migrate()
    logging.disable(logging.INFO)
    from apps.quotas.models import Quota

    if Quota.objects.exists():
        parser.error("the database already has a site")
    fill(options.jobs, options.waiting)


if __name__ == "__main__":
    main()
