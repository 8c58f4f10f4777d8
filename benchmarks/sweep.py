"""Times a sweep of 10,000 jobs through the REST API, in this process, on a new database."""

import argparse
import logging
import os
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fairturn.home import Home
from fairturn.server import startup

EXAMPLES = Path(__file__).parents[1] / "examples"
SWEEP = """
name: train
quota: algorithm-text
entrypoint: python train.py --rate {{rate}} --seed {{seed}}
resources: {cpu: 1}
time_limit: 1h
sweep:
  max_running: 20
  grid:
    rate: {from: 0.001, to: 0.1, step: 0.001}
    seed: {from: 1, to: 100}
"""


@contextmanager
def timed(what: str) -> Iterator[None]:
    began, cpu_began = time.perf_counter(), time.process_time()
    yield
    print(f"{what:<40}{time.perf_counter() - began:>8.3f}{time.process_time() - cpu_began:>8.3f}", flush=True)


def measure() -> None:
    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import Client

    from apps.accounts import tokens
    from apps.scheduler import passes, sync
    from apps.siteconfig import services
    from fairturn.domain.fields import read_documents

    admin = User.objects.create_superuser("admin")
    services.apply(actor=admin, documents=read_documents((EXAMPLES / "demo" / "site.yaml").read_text(), []))
    token = tokens.issue(actor=admin, name="benchmark")[1]
    client = Client(headers={"Authorization": f"Bearer {token}", "Host": "127.0.0.1"})

    def call(method: str, route: str, body: str = "") -> Any:
        response = client.generic(method, f"/api/v1/{route}", body, "application/yaml")
        assert response.status_code < 300, response.content
        return response.json()

    call("GET", "sweeps/")  # loads the code
    print(f"{'Seconds on ' + connection.vendor:<40}{'wall':>8}{'CPU':>8}")
    with timed("Dry run"):
        call("POST", "sweeps/?dry_run=true", SWEEP)
    with timed("Submit 10,000 jobs"):
        sweep = call("POST", "sweeps/", SWEEP)
    route = f"sweeps/{sweep['id']}/"
    for what in ("A pass that starts 20", "A pass at the cap"):
        sync.mark_fresh()
        with timed(what):
            passes.run_pass()
    with timed("Count by state"):
        counts = call("GET", route)["counts"]
    assert (counts["starting"], counts["queued"]) == (20, 9980), counts
    with timed("Change the priority"):
        call("PATCH", route, "priority: 3")
    for verb in ("hold", "release", "cancel"):
        with timed(verb.capitalize()):
            call("POST", f"{route}{verb}/")
    parent = call("POST", "jobs/", "{entrypoint: prepare, quota: algorithm-text}")
    with timed("Submit 10,000 after a job"):
        call("POST", f"sweeps/?after={parent['id']}", SWEEP)
    with timed("Cancel that job, and so them"):
        call("POST", f"jobs/{parent['id']}/cancel/")


def main() -> None:
    argparse.ArgumentParser(description=f"{__doc__} FAIRTURN_DATABASE_URL may name an empty one.").parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("FAIRTURN_SECRET_KEY", secrets.token_hex())
        startup.load_django(Home.locate(folder))
        startup.migrate()
        logging.disable(logging.INFO)
        measure()


if __name__ == "__main__":
    main()
