import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.jobs.models import Job, Sweep, Upload
from apps.schedules import services
from apps.schedules.models import Schedule
from support.groups import add_schedule, counts, submit_sweep
from support.paths import EXAMPLES
from support.site import run_pass

pytestmark = pytest.mark.django_db

SWEEP = "{name: '<b>', entrypoint: 'run {{v}}', sweep: {max_running: 1, grid: {v: [a, <script>]}}}"


def test_a_sweep_is_checked_submitted_once_and_controlled(site, client):
    client.force_login(site.intern)
    form = {"key": "k", "file": SWEEP}
    assert "run &#x27;&lt;script&gt;&#x27;" in client.post("/sweeps/new/", form | {"check": 1}).text
    refused = client.post("/sweeps/new/", {"key": "k", "file": "sweep: 1", "code": SimpleUploadedFile("a.py", b"1")})
    assert (refused.context["form"].errors["file"], Upload.objects.count()) == (["line 1: entrypoint: is required"], 0)
    [url] = {client.post("/sweeps/new/", form | {"code": SimpleUploadedFile("a.py", b"1")}).url for _ in range(2)}
    sweep = Sweep.objects.get()
    run_pass()
    page = client.get(url).text
    assert "at most 1 may run at once" in page
    assert "<b>" not in page
    assert "<script>" not in page
    too_high = client.post(f"{url}act/", {"verb": "priority", "priority": "7"})
    assert (too_high.status_code, 'value="7"' in too_high.text, "above the highest" in too_high.text) == (
        400,
        True,
        True,
    )
    assert "It has no cap now" in client.post(f"{url}act/", {"verb": "cap", "max_running": ""}, follow=True).text
    client.post(f"{url}act/", {"verb": "cancel"})
    assert (counts(sweep), Job.objects.exclude(upload=None).count()) == ({"cancelled": 2}, 2)
    client.force_login(site.outsider)
    assert client.get(url).status_code == 404


def test_a_schedule_is_added_edited_run_and_deleted(site, client):
    client.force_login(site.intern)
    form = {"file": SWEEP, "cron": "61 * * * *", "overlap": "skip"}
    assert "bad minute" in client.post("/schedules/new/", form).context["form"].errors["cron"][0]
    form["cron"] = "5 4 * * *"
    assert "At 04:05 every day" in client.post("/schedules/new/", form | {"check": 1}).text
    url = client.post("/schedules/new/", form | {"code": SimpleUploadedFile("a.py", b"1")}).url
    assert client.get(f"{url}edit/").context["form"]["cron"].value() == "5 4 * * *"
    client.post(f"{url}edit/", form | {"file": (EXAMPLES / "schedule.yaml").read_text().replace("\n", "\r\n")})
    schedule = Schedule.objects.get()
    assert (schedule.cron, schedule.summary, schedule.upload) == ("30 2 * * 1-5", "one job", Upload.objects.get())
    assert "asked for by text-intern" in client.post(f"{url}act/", {"verb": "run"}, follow=True).text.lower()
    assert "has not ended" in client.post(f"{url}act/", {"verb": "run"}, follow=True).text
    assert "No schedules here" in client.post(f"{url}act/", {"verb": "delete"}, follow=True).text


def test_the_pages_make_as_many_queries_whatever_there_is(site, client):
    client.force_login(site.intern)

    def queries(size):
        sweep = submit_sweep(site.intern, size * 20, cap=1)
        for number in range(size):
            schedule = add_schedule(site.intern, SWEEP, name=f"{size}-{number}", overlap="allow")
            for _ in range(number + 1):
                services.run_now(actor=site.intern, schedule_id=schedule.pk)
        made = []
        for url in ("/sweeps/", f"/sweeps/{sweep.pk}/", "/schedules/", f"/schedules/{schedule.pk}/"):
            with CaptureQueriesContext(connection) as captured:
                assert client.get(url).status_code == 200
            made.append(len(captured))
        return made

    assert queries(1) == queries(3)
