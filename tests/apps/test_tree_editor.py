import pytest
import yaml
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.audit.models import AuditRecord
from apps.siteconfig.models import Revision
from support.admin_forms import inputs, preview_and_save, send, tree_errors
from support.site import run_pass

pytestmark = pytest.mark.django_db


@pytest.fixture
def editor(site, client):
    client.force_login(site.admin)
    return lambda: client.get("/admin/tree/")


def test_several_quotas_change_in_one_step_after_a_preview_of_who_is_preempted(site, editor):
    owner = site.running(site.engineer, name="<script>train")
    site.submit(site.intern)
    before, typed = site.export(), {"q-algorithm-text-min": "cpu 0", "q-intern-text-min": "cpu: 40"}
    typed |= {"q-intern-text-max": "cpu 40, memory=64Gi, gpu 0.5", "q-group-text-budget": "cost 9.5, per month"}
    unread = send(editor(), typed, save="")
    assert "Running jobs that would be preempted: 1" in unread.text
    assert (f"{owner.pk} &lt;script&gt;train" in unread.text, "Mean wait" in unread.text) == (True, True)
    assert site.export() == before
    edited_since = send(unread, {"q-group-text-weight": "2"}, save="")
    assert ("Not saved" in edited_since.text, site.export()) == (True, before)
    assert send(edited_since, save="").status_code == 302

    group = yaml.safe_load(site.export())["tree"]["children"][0]
    assert (group["weight"], group["budget"]) == (2, {"cost": 9.5, "per": "month"})
    assert group["children"][1]["max"] == {"cpu": 40, "memory": "64Gi", "nvidia.com/gpu": "0.5"}
    latest = Revision.objects.filter(department="").last()
    assert (latest.number, latest.summary) == (2, "Changed the quotas group-text, algorithm-text, intern-text")
    assert latest.actor == AuditRecord.objects.last().actor == "admin"
    run_pass()
    assert owner.attempts.get().outcome == "preempted"


def test_errors_are_beside_their_fields_and_what_was_typed_is_kept(site, editor):
    page, before = editor(), site.export()
    for case in (
        {
            "intern-text.max": ("memory 8GB", "did you mean 8Gi"),
            "intern-text.weight": ("0", "above 0"),
            "intern-video.min": ("cpu", "name: value"),
            "intern-video.budget": ("gpu 5", "day, week, month"),
            "algorithm-text.per_user": ("cpu \0", "NUL"),
            "algorithm-text.parent": ("rooot", "did you mean 'root'"),
            "algorithm-video.parent": ("", "one root"),
            "group-video.parent": ("intern-video", "under itself"),
            "group-text.remove": ("on", "its children come first"),
        },
        {"intern-text.min": ("cpu 41", "above its max of 40")},
        {"intern-video.namespaces": ("intern-text", "is on both")},
        {"intern-text.parent": ("group-video", "moved out of text while the role intern names it")},
        {"group-video.parent": ("group-text", "while the department video owns it")},
        {"intern-text.remove": ("on", "removed while the role intern names it")},
    ):
        typed = {f"q-{place.replace('.', '-')}": text for place, (text, _) in case.items()}
        refused = send(page, typed, save="")
        found = tree_errors(refused)
        assert found.keys() == case.keys()
        assert [found[place] for place, (_, message) in case.items() if message not in found[place]] == []
        assert {name: inputs(refused)[name][0] for name in typed} == typed
    assert site.export() == before


def test_quotas_are_added_moved_and_removed_but_jobs_are_never_stranded(site, editor):
    site.change("quotas: [intern-text]", "quotas: [group-text]")
    job = site.submit(site.intern, quota="intern-text")
    for typed, field, message in (
        ({"q-intern-text-remove": "on"}, "remove", "cannot be removed while it has unfinished jobs"),
        ({"q-intern-text-parent": "group-video"}, "parent", "cannot leave the department text while it has unfinished"),
    ):
        assert message in tree_errors(send(editor(), typed, preview=""))[f"intern-text.{field}"]
    added = send(editor(), add="q-group-text")
    assert "used twice" in tree_errors(send(added, {"new-0-name": "root"}, preview=""))["root.name"]
    preview_and_save(added, {"new-0-name": "juniors", "q-intern-text-parent": "juniors"})
    job.refresh_from_db()
    assert (job.state, job.queue.name) == ("queued", "root-group-text-juniors-intern-text-intern-text")
    preview_and_save(editor(), {"q-juniors-remove": "on", "q-intern-text-parent": "group-text"})
    assert "juniors" not in site.export()


def test_two_admins_cannot_overwrite_each_other(site, editor):
    previewed = send(editor(), {"q-root-max": "cpu 90", "q-intern-text-weight": "3"}, preview="")
    preview_and_save(editor(), {"q-root-max": "cpu 100", "q-intern-video-max": "cpu 7"})
    theirs = site.export()
    refused = send(previewed, save="")
    assert (site.export(), "Changed by admin since" in refused.text) == (theirs, True)
    assert "from &#x27;cpu 80&#x27; to &#x27;cpu 100&#x27;. What you typed would replace that" in refused.text
    assert send(refused, save="").status_code == 302
    assert all(each in site.export() for each in ("max: {cpu: 90}", "weight: 3", "max: {cpu: 7}"))

    page = editor()
    site.apply("tree: {name: root, children: [{name: group-text}, {name: fresh}]}\ndepartments: []")
    refused = send(page, {"q-intern-text-max": "cpu 5"}, preview="")
    assert [row.name for row in refused.context["draft"].rows] == ["root", "group-text", "intern-text", "fresh"]
    assert "Someone else removed this quota" in refused.text


def test_a_large_tree_opens_one_quota_at_a_time_and_takes_no_more_queries(site, editor):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            editor()
        return len(captured)

    few = queries()
    site.change("  - name: group-video\n", "".join(f"  - name: t{n}\n" for n in range(24)) + "  - name: group-video\n")
    assert queries() == few
    page = editor()
    assert "row" not in inputs(page)
    previewed = send(send(page, open="q-t7"), {"q-t7-max": "gpu 2"}, preview="")
    assert len(inputs(previewed)["row"]) == 1
    assert "+  - name: t7\n+    max: {nvidia.com/gpu: 2}\n" in previewed.context["review"].preview.diff
