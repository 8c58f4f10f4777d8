"""A site with something behind every route, and schemathesis's requests aimed at those things."""

import json
from collections import defaultdict
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.core import signals
from django.db import close_old_connections, transaction
from django.test import Client
from django.utils import timezone

from apps.jobs import attempts, control, logs
from apps.jobs.models import Job
from apps.notifications.models import Subscription
from fairturn.backends.base import LogPiece
from fairturn.domain.states import Outcome, State
from fairturn.engine.lifecycle import Ending
from support.paths import EXAMPLES
from support.site import attempt_of, end, run_pass, token_for, zipped

PASSWORD = "a long enough phrase"
SPEC = {"entrypoint": "true", "quota": "algorithm-text", "resources": {"cpu": 1}}
SWEEP = SPEC | {"sweep": {"grid": {"seed": [1, 2]}}}
SCHEDULE = SPEC | {"schedule": {"cron": "30 2 * * *"}}
CATALOGUE = (EXAMPLES / "instance-catalogue.csv").read_text()
POOLS = {"pools": [{"name": "cpu", "max_nodes": 20, "template": {"arch": "amd64", "min": {"cpu": 4}}}]}
# A body that each operation accepts, since few random ones get past validation.
BODIES = {
    "jobs_create": SPEC,
    "jobs_update": {"priority": 1},
    "jobs_bulk": {"action": "hold", "filter": {}},
    "uploads_create": zipped({"a.py": ""}),
    "sweeps_create": SWEEP,
    "sweeps_update": {"max_running": 1},
    "chains_create": {"jobs": [SPEC | {"name": "a"}, SWEEP | {"after": ["a"]}]},
    "schedules_create": SCHEDULE | {"name": "other"},
    "schedules_update": {"cron": "@daily"},
    "templates_create": {"name": "other", "department": "text", "source": "entrypoint: x"},
    "templates_update": {"description": "new"},
    "catalogue_replace": CATALOGUE,
    "config_replace": {"queues": {"intern-text": {"priority": 1}}},
    "me_update": {"email": "me@example.com"},
    "me_password_replace": {"current_password": PASSWORD, "new_password": f"{PASSWORD} too"},
    "members_create": {"user": "newcomer", "department": "text", "role": "intern"},
    "members_update": {"max": {"cpu": 2}},
    "service_accounts_create": {"name": "other", "department": "text", "role": "intern"},
    "service_accounts_update": {"role": "intern"},
    "tokens_create": {"name": "other"},
    "users_create": {"user": "newcomer"},
    "users_update": {"site_admin": True},
    "users_deactivate": {"jobs": "cancel_all"},
    "notifications_subscriptions_update": {"started": True},
}

QUERIES = {"jobs_logs_search_list": {"q": "line"}, "templates_submit": {"quota": "intern-text"}}


class SeededSite:
    """It allows no webhook host and has no mail server, and no worker runs."""

    def __init__(self, site):
        self.site, self.values = site, defaultdict(list)
        self.tokens = {user.username: token_for(user) for user in (site.admin, site.engineer, site.intern)}
        site.admin.set_password(PASSWORD)
        site.admin.save()
        User.objects.create_user("gone", is_active=False)
        self._add_jobs()
        for route, name, body in (
            ("sweeps/", "sweep_id", SWEEP),
            ("schedules/", "schedule_id", SCHEDULE),
            ("sweeps/", "sweep_id", SWEEP),
            ("schedules/", "schedule_id", SCHEDULE | {"name": "paused"}),
            ("templates/", "template_id", BODIES["templates_create"] | {"name": "saved"}),
            ("tokens/", "token_id", {"name": "spare"}),
        ):
            self.values[name].append(self.call("POST", route, body)["id"])
        self.call("POST", f"schedules/{self.values['schedule_id'][0]}/runs/")
        self.call("POST", f"schedules/{self.values['schedule_id'][1]}/pause/")
        self.call("POST", f"sweeps/{self.values['sweep_id'][1]}/hold/")
        robot = self.call("POST", "service-accounts/", BODIES["service_accounts_create"] | {"name": "robot"})["user"]
        self.call("PUT", "catalogue/", CATALOGUE)
        self.call("PUT", "config/", POOLS)
        for user in (site.admin, site.engineer):
            hook = Subscription.objects.create(user=user, channel="webhook", address="https://hooks.invalid/", since=0)
            self.values["subscription_id"].append(str(hook.pk))
        self.call("POST", f"notifications/subscriptions/{self.values['subscription_id'][0]}/test/")
        self.values |= {
            "user": ["text-intern", robot, "gone", "admin"],
            "name": ["algorithm-text", "cpu"],
            "revision_id": ["2", "1"],
        }

    def call(self, method, route, body=""):
        client = Client(headers={"Authorization": f"Bearer {self.tokens['admin']}"})
        text = body if isinstance(body, str) else json.dumps(body)
        response = client.generic(method, f"/api/v1/{route}", text, "application/yaml")
        assert response.status_code < 300, response.json()
        return response.json()

    def _add_jobs(self):
        site = self.site
        running, stopping, *ended = (site.running(site.engineer, cpu=1, time_limit="1h") for _ in range(4))
        logs.append(attempt_of(running), LogPiece(b"a line\n\xff\0\n"))
        attempts.claim(attempt_of(stopping), timezone.now())
        attempts.stop(attempt_of(stopping), Ending(Outcome.FAILED, "It exited with 1"))
        for job, outcome in zip(ended, (Outcome.SUCCEEDED, Outcome.FAILED), strict=True):
            end(job, outcome)
        starting = site.submit(site.intern, cpu=1)
        run_pass()
        queued, held, cancelled = (site.submit(site.intern, cpu=40) for _ in range(3))
        control.hold(actor=site.intern, job_id=held.pk)
        control.cancel(actor=site.intern, job_id=cancelled.pk)
        dependant, foreign = site.submit(site.engineer, after=[running.pk]), site.submit(site.outsider)
        jobs = (running, queued, held, stopping, *ended, starting, cancelled, dependant, foreign)
        assert set(Job.objects.values_list("state", flat=True)) == set(State)
        self.values["job_id"] = [str(job.pk) for job in jobs]


@contextmanager
def one_connection():
    """Or Django would close it around each request, and lose the test's transaction."""
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)
    try:
        yield
    finally:
        for signal in (signals.request_started, signals.request_finished):
            signal.connect(close_old_connections)


@contextmanager
def undone():
    """So that every request finds the site as it was seeded."""
    savepoint = transaction.savepoint()  # not an atomic block, inside which previews refuse to run
    try:
        yield
    finally:
        transaction.savepoint_rollback(savepoint)
