"""The README's pictures. Only scripts/screenshots runs this."""

from datetime import timedelta

import pytest
from django.contrib.auth.models import User

from apps.jobs import attempts
from fairturn.domain.states import Outcome
from support import busy
from support.browser import chromium, session_of, take_session, visitor
from support.paths import EXAMPLES
from support.site import attempt_of, end, run_pass

IMAGES = EXAMPLES.parent / "docs" / "images"
MOST_BYTES = 150_000
SITE = """
tree:
  name: root
  max: {cpu: 256, gpu: 16}
  children:
    - name: speech
      min: {cpu: 128, gpu: 8}
      max: {cpu: 192, gpu: 12}
      budget: {cost: 4000, per: month}
      children:
        - {name: production, min: {cpu: 96, gpu: 6}}
        - {name: research, min: {cpu: 32, gpu: 2}}
    - {name: vision, min: {cpu: 128, gpu: 8}}
queues: {}
pools:
  - {name: a100, selector: {pool: a100}, nodes: 2, node: {cpu: 128, memory: 900Gi, gpu: 8}, gpu_model: A100, price: 24}
departments:
  - name: speech
    quota: speech
    roles:
      - {name: engineer, quotas: [production], manager: true}
      - {name: researcher, quotas: [research]}
    members: [{user: engineer, role: engineer}, {user: researcher, role: researcher}]
"""


def live_a_morning(site, clock):
    """Gives the researcher's job that an engineer's has preempted."""
    engineer, researcher = (User.objects.get(username=name) for name in ("engineer", "researcher"))

    def submit(minute, user, name, gpu, limit):
        clock.go_to(minute * 60)
        written = {"name": name, "entrypoint": f"python {name.replace('-', '_')}.py", "time_limit": limit}
        job = site.submit(user, resources={"cpu": 12 * gpu, "gpu": gpu}, **written)
        run_pass()
        run_pass()
        clock.go_to(minute * 60 + 40)
        if attempt := attempt_of(job):
            attempts.mark_running(attempt)
        return job

    done = submit(0, researcher, "prepare-corpus", 1, "1h")
    clock.go_to(25 * 60)
    end(done, Outcome.SUCCEEDED)
    submit(30, researcher, "score-accents", 2, "4h")
    preempted = submit(45, researcher, "finetune-encoder", 6, "3h")
    submit(108, engineer, "nightly-retrain", 6, "1h")
    submit(112, engineer, "export-model", 6, "30m")
    submit(116, researcher, "distil-decoder", 6, "2h")
    return researcher, preempted


@pytest.mark.django_db(transaction=True)
def test_take_the_pictures(site, live_server):
    site.apply(SITE)
    with pytest.MonkeyPatch.context() as monkeypatch:
        researcher, job = live_a_morning(site, busy.clock_from(monkeypatch, timedelta(hours=2)))
    busy.settle()
    session = session_of(researcher)
    with chromium() as browser, visitor(browser, live_server.url, viewport={"width": 1280, "height": 780}) as page:
        take_session(page, live_server.url, session)
        for name, address, telling in (("home", "/", "finetune-encoder"), ("job", f"/jobs/{job.pk}/", "Preempted by")):
            page.goto(address)
            text = page.locator("main").inner_text()
            assert (telling in text, "Starts" in text, page.locator("#alerts .alert").count()) == (True, True, 0), text
            assert len(page.screenshot(path=IMAGES / f"{name}.png")) < MOST_BYTES
