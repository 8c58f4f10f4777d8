"""Everything in one process, on 127.0.0.1."""

import os
import secrets

import click

from apps.notifications import configuration as notifications
from fairturn import environment
from fairturn.backends.local.head import HeadKeeper
from fairturn.domain.errors import Conflict
from fairturn.domain.states import FINISHED
from fairturn.home import Home
from fairturn.loopback import HOST
from fairturn.server import parts, startup

_PRETEND = (
    "The demo's CPUs are pretend: each job declares 31 of its department's 40, and really uses a fraction of one.\n"
    "The text intern's job borrows them, is preempted by the text engineer's two jobs, and runs again after them."
)


def up(home: Home, port: int, *, with_demo: bool) -> None:
    local = environment.backend() == "local"
    notifications.check()
    startup.prepare_home(home)
    lock = home.try_lock("up.lock")
    if lock is None:
        raise Conflict(f"Fairturn is already running in {home.path}; stop it, or use another --home")
    with lock, parts.listen(HOST, port) as listener, parts.Supervisor() as supervisor:
        url = f"http://{HOST}:{listener.getsockname()[1]}"
        if not os.environ.get("FAIRTURN_SECRET_KEY") and not home.read("secret-key"):
            home.write("secret-key", secrets.token_urlsafe(50))
        os.environ["FAIRTURN_PUBLIC_URL"] = environment.url("FAIRTURN_PUBLIC_URL") or url
        if local:
            os.environ.setdefault("FAIRTURN_INTERNAL_URL", url)
            supervisor.start(HeadKeeper(home))  # first, because it takes the longest
        startup.load_django(home)
        startup.migrate()

        # These import models, which needs Django loaded.
        from django.contrib.auth.models import User

        from fairturn.server import demo, first_site, logins

        _refuse_changing_backend(home)
        if with_demo:
            demo.load()
        first_site.ensure_a_site()
        supervisor.start(parts.Web(listener), parts.Beat(), parts.Worker(), parts.Estimator(), parts.Notifier())
        if not local:
            supervisor.start(parts.Watch())

        admin = logins.home_admin()
        users = [admin, *User.objects.filter(username__in=demo.USERS if with_demo else ()).order_by("username")]
        _greet(url, logins.passwords(home, users), with_demo=with_demo)
        logins.write_client_file(home, url, admin)
        jobs = "Jobs wait until Ray has started" if local else "Jobs run on Kubernetes"
        click.echo(f"\nIts files are in {home.path}. {jobs}. Ctrl-C stops everything.\n")
        supervisor.wait(demo.Script().advance if with_demo else lambda: None)


def _refuse_changing_backend(home: Home) -> None:
    """A forgotten --kubeconfig must not run a cluster's jobs on this machine."""
    from apps.jobs.models import Job

    before, now = home.read("backend"), environment.backend()
    if before not in (None, now) and Job.objects.exclude(state__in=FINISHED).exists():
        how = "with" if before == "kubernetes" else "without"
        raise Conflict(f"this home has unfinished jobs on the {before} backend; start it {how} --kubeconfig")
    home.write("backend", now)


def _greet(url: str, passwords: dict[str, str | None], *, with_demo: bool) -> None:
    click.echo(f"\nFairturn is running at {url}\n\n  {'USER':16}PASSWORD")
    for username, password in passwords.items():
        click.echo(f"  {username:16}{password or '(the one that was set for it)'}")
    if with_demo:
        click.echo(f"\n{_PRETEND}")
