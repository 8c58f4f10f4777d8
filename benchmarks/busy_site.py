"""Fills an empty database with a busy site: six departments, a month of history, and long queues.

Every user's password is their name. Sign in as `admin`, `speech-manager` or `speech-intern-1`.
"""

import argparse
import copy
import itertools
import random
from datetime import timedelta
from typing import Any

from fairturn.home import Home
from fairturn.server import startup

DEPARTMENTS = ("speech", "text", "vision", "ranking", "robotics", "search")
_WORK = ("train", "finetune", "evaluate", "embed", "distil", "index")
_THINGS = ("encoder", "ranker", "detector", "tagger", "planner", "retriever")
_SIZES = ((2, 4, 0), (4, 8, 0), (8, 16, 0), (1, 8, 1), (2, 8, 2), (1, 16, 4))  # workers, CPUs, GPUs
_BATCH = 5000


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
    from apps.jobs import attempts
    from apps.scheduler import passes, sync
    from apps.siteconfig import services
    from fairturn.domain.fields import read_data

    rng = random.Random(1)
    services.apply(actor=ensure_admin("admin"), documents=[read_data(site_file())])
    for name in ("admin", "speech-manager", "speech-intern-1"):
        User.objects.filter(username=name).update(password=make_password(name))
    patterns = _patterns()
    with transaction.atomic():
        for start in range(0, jobs, _BATCH):
            _write([(n / jobs, n >= jobs - waiting) for n in range(start, min(jobs, start + _BATCH))], patterns, rng)
    sync.mark_fresh()
    passes.run_pass()
    for attempt in attempts.open_attempts():
        attempts.mark_running(attempt)
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE")


def _patterns() -> list[Any]:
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
            patterns.append((job, job.spec.charges))
    return patterns


def _write(wanted: list[tuple[float, bool]], patterns: list[Any], rng: random.Random) -> None:
    """Takes, for each job, how far into the month it came and whether it still waits."""
    from django.utils import timezone

    from apps.jobs.models import Allocation, Attempt, Event, Job

    now = timezone.now()
    jobs, attempts, allocations, events = [], [], [], []
    for when, waits in wanted:
        pattern, charges = rng.choice(patterns)
        jobs.append(job := copy.copy(pattern))
        job.name = f"{rng.choice(_WORK)}-{rng.choice(_THINGS)}-{rng.randrange(1000)}"
        job.priority = rng.choice((0, 0, 0, 1))
        job.submitted_at = now - timedelta(hours=(1 - when) * 24 if waits else 8 + (1 - when) * 712)
        events.append(Event(job=job, at=job.submitted_at, state="queued", kind="submitted", message="Submitted"))
        if waits:
            continue
        began = job.submitted_at + timedelta(minutes=min(200, rng.expovariate(1 / 15)))
        job.ended_at = began + timedelta(minutes=min(240, rng.expovariate(1 / 40)))
        job.state = rng.choices(("succeeded", "failed", "cancelled"), (90, 7, 3))[0]
        times = {"started_at": began, "running_at": began, "ended_at": job.ended_at}
        attempts.append(Attempt(job=job, number=1, name=f"{rng.getrandbits(96):x}", outcome=job.state, **times))
        events.append(Event(job=job, at=job.ended_at, state=job.state, kind=job.state))
        for charge in charges:
            gpus = charge.each.get("nvidia.com/gpu", 0)
            row = Allocation(attempt=attempts[-1], group=charge.group, replicas=charge.replicas, each=charge.each)
            row.pool, row.since, row.until = "a100" if gpus else "cpu", began, job.ended_at
            row.price = charge.replicas * (gpus * 3750 or charge.each["cpu"] * 47)
            allocations.append(row)
    Job.objects.bulk_create(jobs)
    Attempt.objects.bulk_create(attempts)
    Allocation.objects.bulk_create(allocations)
    Event.objects.bulk_create(events)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", required=True, help="A new folder. FAIRTURN_DATABASE_URL is honoured.")
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--waiting", type=int, default=20_000)
    options = parser.parse_args()
    startup.load_django(Home.locate(options.home))
    startup.migrate()
    from apps.quotas.models import Quota

    if Quota.objects.exists():
        parser.error("the database already has a site")
    fill(options.jobs, options.waiting)


if __name__ == "__main__":
    main()
