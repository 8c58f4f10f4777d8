"""The submit page's verdict, its files, and starting from a job or a template."""

import html
from dataclasses import replace

import pytest
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.jobs.models import Job, Template, Upload
from apps.scheduler import estimates
from fairturn.domain.redaction import HIDDEN
from support.paths import EXAMPLES
from support.site import run_pass

pytestmark = pytest.mark.django_db

FULL = {
    "key": "k",
    "mode": "short",
    "entrypoint": "python a.py",
    "image": "ray:2",
    "workers": "2",
    "cpu": "3",
    "memory": "8Gi",
    "gpu": "1",
    "gpu_model": "A100",
    "time_limit": "2h",
    "pools": "a, b",
    "spot": "on",
    "pip": "torch numpy==2",
    "env_vars": "SEED=s3cret\r\nB=x y",
    "retries": "1",
    "name": "mine",
    "priority": "1",
}


def script():
    return SimpleUploadedFile("a.py", b"print(1)")


def as_shown(response):
    """What a browser would send of the form as it is."""
    values = {field.name: field.value() for field in response.context["form"]}
    return {name: value for name, value in values.items() if value not in (None, False)}


def test_the_verdict_follows_what_is_typed_and_forecasts_only_when_asked(site, client, monkeypatch):
    def verdict(user, query="", **typed):
        client.force_login(user)
        return client.post(f"/submit/preview/{query}", {"key": "k", "mode": "short", **typed})

    forecasts, for_draft = [], estimates.for_draft
    monkeypatch.setattr(estimates, "for_draft", lambda *args: forecasts.append(args) or for_draft(*args))
    cache.clear()
    run_pass()
    for user, borrows in ((site.intern, True), (site.engineer, False)):
        page = verdict(user, workers="3", cpu="2", memory="1Gi")
        assert (page.context["prospect"].has_room, page.context["prospect"].borrows) == (True, borrows)
        assert all(text in page.text for text in ("cpu 7, memory 3Gi", "on 4 machines", "Starts any moment"))

    site.running(site.engineer, time_limit="2h")
    page = verdict(site.intern, cpu="20")
    assert ("request 20, max 40, used 31" in page.text, "?forecast" in page.text, forecasts) == (True, True, [])
    assert "Starts in about" in verdict(site.intern, "?forecast", cpu="20").text
    assert "Starts in about" in verdict(site.intern, cpu="20", entrypoint="sleep 1").text
    assert len(forecasts) == 1

    assert "request 41, max 40" in verdict(site.intern, cpu="41").text
    assert 'id="id_memory_error" hx-swap-oob="innerHTML">Add a unit' in verdict(site.intern, memory="8").text
    for typed, field in (({"env_vars": "A"}, "env_vars"), ({"working_dir": "a.zip"}, "working_dir")):
        assert list(verdict(site.intern, **typed).context["form"].errors) == [field]
    assert "Choose a quota to see" in verdict(site.admin).text
    assert Job.objects.count() == 1


def test_a_file_in_any_encoding_becomes_the_text_to_go_on_with(site, client):
    def send(route, content):
        file = SimpleUploadedFile("job.yaml", content)
        return client.post(route, {"key": "k", "mode": "file", "memory": "unused", "manifest_file": file})

    client.force_login(site.intern)
    text = (EXAMPLES / "rayjob.yaml").read_text()
    content = text.replace("\n", "\r\n").encode("utf-16")
    assert html.escape(text) in send("/submit/file/", content).text
    assert "job.yaml: line 1: this is not UTF-8" in send("/submit/file/", b"\xff\x00\x01").text
    refused = send("/submit/", b"entrypoint: x\nresorces: {}").text
    assert ("line 2: resorces" in refused, "resorces: {}</textarea>" in refused) == (True, True)
    assert (send("/submit/", content).status_code, Job.objects.get().source) == (302, text)


def test_a_clone_is_the_same_job_and_keeps_its_code_but_not_for_others(site, client):
    client.force_login(site.intern)
    client.post("/submit/", FULL | {"code": script()})
    original = Job.objects.get()
    workers = original.spec.groups[1]
    assert (workers.replicas, workers.gpu_models, workers.pools, original.spec.spot) == (2, ("A100",), ("a", "b"), True)
    assert original.spec.runtime_env == {"pip": ["torch", "numpy==2"], "env_vars": {"SEED": "s3cret", "B": "x y"}}
    elaborate = site.submit(site.intern, cpu=1, workers=[{"replicas": 1}, {"replicas": 2}], quota="intern-text")
    for job, mode in ((original, "short"), (elaborate, "file")):
        shown = as_shown(client.get(f"/submit/?clone={job.pk}"))
        client.post("/submit/", shown)
        copy = Job.objects.latest("id")
        assert (shown["mode"], copy != job, copy.upload) == (mode, True, job.upload)
        assert replace(copy.spec, quota=None) == replace(job.spec, quota=None)

    client.force_login(site.engineer)
    page = client.get(f"/submit/?clone={original.pk}")
    assert "s3cret" not in page.text + client.get(f"/templates/new/?job={original.pk}").text
    assert HIDDEN in client.post("/submit/", as_shown(page)).context["form"].errors["env_vars"][0]

    client.post("/submit/", FULL | {"code": script()})
    theirs = Job.objects.latest("id")
    client.force_login(site.intern)
    assert "is not copied" in client.get(f"/submit/?clone={theirs.pk}").text
    taken = client.post("/submit/", FULL | {"key": "x", "code_from": f"job-{theirs.pk}", "keep_code": "on"})
    assert "not there for you" in taken.context["form"].errors["code"][0]
    client.force_login(site.outsider)
    assert client.get(f"/submit/?clone={original.pk}").status_code == 404


def test_a_template_is_saved_from_the_form_and_used_by_its_department_alone(site, client):
    client.force_login(site.engineer)
    for _ in range(2):
        client.post("/submit/", FULL | {"save": "1", "save_as": "<b>big</b>", "code": script()})
    template = Template.objects.get()
    page = f"/templates/{template.pk}/"
    taken = client.post("/submit/", FULL | {"save": "1", "save_as": "<b>big</b>", "cpu": "1"})
    assert "already a template" in taken.context["form"].errors["save_as"][0]

    client.force_login(site.intern)
    assert "&lt;b&gt;big" in client.get("/templates/").text
    client.post("/submit/", as_shown(client.get(f"/submit/?template={template.pk}")))
    job = Job.objects.get()
    assert (job.queue.quota.name, job.upload, job.lane.demand["cpu"]) == ("intern-text", Upload.objects.get(), 7000)
    mended = as_shown(client.get(page)) | {"source": "entrypoint: new"}
    assert "nly its author or a manager" in client.post(page, mended).text
    assert client.post(f"{page}delete/").status_code == 400

    client.force_login(site.outsider)
    assert "big" not in client.get("/templates/").text + client.get("/submit/").text
    assert [client.get(each).status_code for each in (page, f"/submit/?template={template.pk}")] == [404, 404]

    client.force_login(site.engineer)
    assert "Line 1" in client.post(page, mended | {"source": "entrypint: x"}).context["form"].errors["source"][0]
    assert client.post(page, mended).status_code == 302
    assert "else has changed" in client.post(page, mended | {"source": "entrypoint: late"}).text
    template.refresh_from_db()
    assert (template.source, template.upload) == ("entrypoint: new", job.upload)
    client.post(f"{page}delete/")
    assert "has no templates yet" in client.get("/templates/").text


def test_the_pages_make_the_same_queries_for_few_templates_and_many(site, client):
    client.force_login(site.intern)
    counts = []
    for names in (["a"], "bcdefghijk"):
        for name in names:
            client.post("/templates/new/", {"name": name, "source": "entrypoint: x", "code": script()})
        with CaptureQueriesContext(connection) as queries:
            assert "Start from" in client.get("/submit/").text
            assert client.get("/templates/").text.count("with code") == Template.objects.count() > 0
        counts.append(len(queries))
    assert counts[0] == counts[1]
