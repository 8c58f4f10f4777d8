import pytest

from apps.jobs import logs, templates, uploads
from apps.jobs.models import Job
from fairturn.backends.base import LogPiece
from support.site import attempt_of, end, zipped

pytestmark = pytest.mark.django_db


def all_pages(api, user, route):
    results = []
    while route:
        page = api(user, "GET", route).json()
        results, route = results + page["results"], page["next"] and page["next"].partition("/api/v1/")[2]
    return results


def test_templates(site, api):
    upload = uploads.store(actor=site.intern, chunks=[zipped({"a.py": "1"})])
    source = "entrypoint: python a.py\nresources: {cpu: 2}\nquota: intern-text"
    made = api(site.intern, "POST", "templates/", {"name": "small", "source": source, "upload": upload.digest})
    route = made["Location"].removeprefix("/api/v1/")
    assert (made.status_code, made.json()["demand"]["cpu"], made.json()["department"]) == (201, 2, "text")
    assert api(site.engineer, "GET", route).json()["source"] == source

    submitted = api(site.engineer, "POST", f"{route}submit/?name=mine")
    job = Job.objects.get()
    assert (submitted["Location"], job.name, job.upload) == (f"/api/v1/jobs/{job.pk}/", "mine", upload)
    assert job.queue.quota.name == "algorithm-text"
    theirs = api(site.engineer, "POST", "templates/", {"name": "from a job", "job": str(job.pk)}).json()
    assert templates.spec_of(actor=site.intern, department_id=job.department_id, name="from a job").quota is None
    assert [each["name"] for each in all_pages(api, site.intern, "templates/?limit=1")] == ["small", "from a job"]
    assert [len(all_pages(api, user, "templates/?q=SM")) for user in (site.intern, site.outsider)] == [1, 0]

    for user, method, where, body, status in (
        (site.outsider, "GET", route, "", 404),
        (site.outsider, "POST", f"{route}submit/", "", 404),
        (site.outsider, "POST", "templates/", {"name": "a", "source": source, "department": "text"}, 400),
        (site.admin, "POST", "templates/", {"name": "a", "source": source}, 400),
        (site.intern, "POST", "templates/", {"name": "small", "source": "entrypoint: other"}, 409),
        (site.intern, "POST", "templates/", {"name": "a\0", "source": source}, 400),
        (site.intern, "POST", "templates/", {"name": "a", "source": "resources: 3"}, 400),
        (site.intern, "DELETE", f"templates/{theirs['id']}/", "", 403),
        (site.intern, "POST", f"{route}submit/?dry_run=true", "", 200),
        (site.intern, "PATCH", route, {"name": "from a job"}, 409),
        (site.intern, "PATCH", route, {"description": "Tiny", "version": 1}, 200),
        (site.engineer, "PATCH", route, {"description": "Late", "version": 1}, 409),
    ):
        assert api(user, method, where, body).status_code == status, (method, where, body)
    changed = api(site.engineer, "PATCH", route, {"upload": None}).json()
    assert (changed["upload"], changed["description"], changed["version"]) == (None, "Tiny", 3)
    assert [api(site.engineer, "DELETE", route).status_code for _ in range(2)] == [204, 404]


def test_a_site_with_no_departments_has_templates_for_its_admins(site, api):
    site.apply("tree: {name: root, children: [{name: default}]}\ndepartments: []\nqueues: {}")
    made = api(site.admin, "POST", "templates/", {"name": "a", "source": "entrypoint: x"}).json()
    assert (made["department"], templates.spec_of(actor=site.admin, department_id=None, name="a").entrypoint) == (
        None,
        "x",
    )
    assert all_pages(api, site.intern, "templates/") == []


def test_what_a_jobs_page_shows(site, api):
    job = site.running(site.engineer, runtime_env={"env_vars": {"SEED": "s3cret"}})
    child, route = site.submit(site.intern, after=[job.pk]), f"jobs/{job.pk}/"
    logs.append(attempt_of(job), LogPiece(b"one\nERROR a\nerror b\n"))
    end(job)
    assert all_pages(api, site.intern, f"{route}logs/search/?q=error&limit=1") == [
        {"offset": 4, "line": 2, "text": "ERROR a"},
        {"offset": 12, "line": 3, "text": "error b"},
    ]
    story = [(each["kind"], each["attempt"]) for each in all_pages(api, site.intern, f"{route}timeline/?limit=2")]
    assert story == [("submitted", None), ("starting", 1), ("running", 1), ("stopping", 1), ("succeeded", None)]
    assert [each["id"] for each in all_pages(api, site.intern, f"{route}dependants/")] == [str(child.pk)]
    for user, is_author in ((site.engineer, True), (site.intern, False)):
        shown = api(user, "GET", f"{route}manifest/").json()
        assert ("s3cret" in shown["text"], shown["redacted"], shown["attempt"]) == (is_author, not is_author, None)
    assert api(site.intern, "POST", f"{route}clone/").status_code == 403
    assert api(site.engineer, "POST", f"{route}clone/?dry_run=true").json()["id"] is None
    copy = api(site.intern, "POST", f"jobs/{child.pk}/clone/?name=again").json()
    assert (copy["name"], copy["after"], copy["demand"]["cpu"]) == ("again", [], 31)
    for wrong in ("logs/search/", "logs/search/?q=%00", "logs/search/?q=a&cursor=x", "timeline/?cursor=" + "9" * 25):
        assert api(site.intern, "GET", route + wrong).status_code == 400
    for part in ("logs/search/?q=a", "timeline/", "manifest/", "dependants/"):
        assert api(site.outsider, "GET", route + part).status_code == 404
