import re
from dataclasses import fields

import pytest
import yaml
from django.contrib import admin
from django.contrib.auth.models import Permission, User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from apps.accounts import tokens
from apps.accounts.models import Department, Member, Role
from apps.pools.models import Pool, PoolOrder
from apps.queues.models import Queue
from apps.quotas.models import Quota, SiteSettings
from apps.siteconfig.catalogue import import_catalogue
from fairturn.domain.site.model import Settings
from support.admin_forms import errors, inputs, save, send, url
from support.paths import EXAMPLES
from support.site import token_for

pytestmark = pytest.mark.django_db


@pytest.fixture
def browser(site, client):
    client.force_login(site.admin)
    return client


def quota(name):
    return Quota.objects.get(name=name)


def test_every_page_opens_for_a_site_admin_and_for_no_other_staff(site, browser):
    token_for(site.admin)
    import_catalogue(actor=site.admin, content=(EXAMPLES / "instance-catalogue.csv").read_bytes())
    site.apply("pools: [{name: cpu, max_nodes: 1, template: {}}]\npool_orders: [{name: o, pools: [cpu]}]")
    pages = [
        page
        for model in admin.site._registry
        for page in (url(model, "changelist"), url(model.objects.filter().last(), "change"))
    ]
    own = ("pools_listing_import", "pools_listing_export", "index", "tree", "transfer", "export_site", "history")
    pages += [*(reverse(f"admin:{name}") for name in own), reverse("admin:revision_file", args=[1])]
    assert {browser.get(page).status_code for page in pages} == {200}
    User.objects.filter(pk=site.intern.pk).update(is_staff=True)
    site.intern.user_permissions.set(Permission.objects.all())
    browser.force_login(site.intern)
    assert {browser.get(page)["Location"].partition("?")[0] for page in pages} == {"/admin/login/"}


def test_saving_a_form_untouched_changes_nothing(site, browser):
    data = yaml.safe_load(site.export())
    data["tree"]["children"][0] |= {"weight": 0.5, "per_user": {"memory": "1Gi"}, "shared_guarantee": True}
    data["tree"]["children"][0]["budget"] = {"gpu": 500, "memory": "1Ti", "cost": "0.00002", "per": "week"}
    data["queues"]["intern-text"] = {"preempt_lower_priority": True, "draining": True}
    data["departments"][0]["members"][0]["max"] = {"gpu": 2}
    data["departments"][0]["roles"][0]["groups"] = ["cn=text, ou=teams", "Text leads"]
    data["settings"] |= {"webhook_hosts": ["a.example.com", "b.example.com"], "keep_logs": "30d"}
    data["settings"] |= {"half_life": "36h", "oversell": 1.25, "max_recycles": 0, "gang_scheduler": "volcano"}
    site.apply(yaml.safe_dump(data))
    before = site.export()
    rows = [quota("intern-text").queue, quota("algorithm-text").queue, Member.objects.exclude(max={}).get()]
    for row in [*rows, Department.objects.first(), *Role.objects.filter(department__name="text"), SiteSettings.load()]:
        assert save(browser, row) == {}
    assert "Nothing would change" in send(browser.get(reverse("admin:tree")), preview="").text
    assert site.export() == before


def test_a_department_is_built_and_taken_down_in_the_admin(site, browser):
    site.apply("tree: {name: root, children: [{name: audio, min: {cpu: 40}}]}\ndepartments: []")
    assert save(browser, Queue.objects.get(quota__name="audio"), policy="Block", priority=3) == {}
    before = site.export()
    assert save(browser, Department, name="audio", quota=quota("audio").pk) == {}
    assert "both" in save(browser, Department, name="all", quota=quota("root").pk)["quota"][0]
    department = Department.objects.get(name="audio")
    role = {"department": department.pk, "name": "lead", "quotas": [quota("audio").pk], "default_priority": 4}
    assert "above" in save(browser, Role, **role)["default_priority"][0]
    assert save(browser, Role, **role, max_priority=5, groups="Audio leads\r\naudio") == {}
    assert department.roles.get().groups == ["Audio leads", "audio"]
    assert save(browser, Member, user="video-engineer", role=department.roles.get().pk) == {}
    assert "already a member" in save(browser, Member, user="video-engineer", role=department.roles.get().pk)["user"][0]
    assert "audio: {priority: 3, policy: Block}" in site.export()
    assert site.submit(site.outsider, quota="audio").priority == 4

    assert (
        b"which the department does not have"
        in browser.post(url(department.roles.get(), "delete"), {"post": "yes"}).content
    )
    assert b"unfinished jobs" in browser.post(url(department, "delete"), {"post": "yes"}).content
    site.outsider.jobs.update(state="cancelled")
    for row in (department.members.get(), department.roles.get(), department):
        assert browser.post(url(row, "delete"), {"post": "yes"}).status_code == 302
    assert site.export() == before


def test_a_token_is_revoked(site, browser):
    secret = token_for(site.intern)
    token = tokens.find(secret)
    browser.post(url(type(token), "changelist"), {"action": "revoke", "_selected_action": [token.pk]})
    assert tokens.find(secret) is None


def test_a_pool_is_made_changed_and_removed(site, browser):
    typed = {"selector": 'pool: gpu\r\nspare: ""', "tolerations": "- {key: gpu, operator: Exists}", "price": "0.4"}
    assert not save(browser, Pool, name="gpu", quotas=[quota("group-text").pk], **typed)
    before = site.export()
    assert yaml.safe_load(before)["pools"] == [
        {"name": "gpu", "selector": {"pool": "gpu", "spare": ""}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
        | {"quotas": ["group-text"], "price": 0.4}
    ]
    pool = Pool.objects.get()
    assert (save(browser, pool), site.export()) == ({}, before)
    assert "is not an effect" in save(browser, pool, tolerations="- {key: gpu, effect: No}")["tolerations"][0]
    assert "not valid YAML" in save(browser, pool, tolerations="- {key")["tolerations"][0]
    assert "no currency" in save(browser, pool, price="4 EUR")["price"][0]
    browser.post(url(pool, "delete"), {"post": "yes"})
    assert "pools: []" in site.export()


def test_a_department_is_allowed_more(site, browser):
    text = Department.objects.get(name="text")
    assert "did you mean 'privileged'" in save(browser, text, allow="priviledged: true")["allow"][0]
    assert not save(browser, text, allow="host_ports: [80]\nsecrets: false")
    assert not save(browser, text)
    assert Department.objects.get(name="text").allow == {"host_ports": ["80"], "secrets": []}


def test_settings_are_edited(site, browser):
    form = browser.get(url(SiteSettings, "changelist")).context["adminform"].form
    assert set(form.fields) == {field.name for field in fields(Settings)}
    assert "above 0" in save(browser, SiteSettings.load(), half_life="0")["half_life"][0]
    assert not save(browser, SiteSettings.load(), grace_period="2m", default_image="", keep_jobs="1d")
    assert not save(browser, SiteSettings.load(), webhook_hosts="a.example.com, b.example.com")
    hosts = ("a.example.com", "b.example.com")
    assert SiteSettings.load().values == Settings(grace_period=120, keep_jobs=86400, webhook_hosts=hosts)


def test_a_form_that_was_overtaken_keeps_both_edits_and_shows_the_others(site, browser):
    queue = quota("intern-text").queue
    page = browser.get(url(queue, "change"))
    site.apply("queues: {intern-text: {priority: 7, paused: true}}")
    theirs = site.export()
    refused = send(page, priority="3", policy="Block")
    assert site.export() == theirs
    assert errors(refused) == {
        "priority": ["Someone else changed this to 7. Saving again replaces that with what you typed."],
        "paused": ["Someone else changed this to yes."],
    }
    assert "Changed by admin since" in refused.text
    assert "+  intern-text: {priority: 7, paused: true}" in refused.text
    site.apply("settings: {min_runtime: 1m}")  # another row's change is no obstacle
    previewed = send(refused, _preview="Preview")
    assert "+  intern-text: {priority: 3, policy: Block, paused: true}" in previewed.text
    assert "Block" not in site.export()
    assert errors(send(previewed)) == {}
    assert "intern-text: {priority: 3, policy: Block, paused: true}" in site.export()
    assert "min_runtime: 1m" in site.export()


def test_every_form_notices_another_admins_change(site, browser):
    site.apply("pools: [{name: a, price: 1}, {name: b}]\npool_orders: [{name: o, pools: [a]}]")
    edits = {
        Pool.objects.first(): ("price", "2"),
        PoolOrder.objects.get(): ("pools", "b"),
        Department.objects.first(): ("checkpoints", "saved"),
        Role.objects.first(): ("quotas", quota("group-text").pk),
        Member.objects.first(): ("max", "cpu 1"),
        SiteSettings.load(): ("keep_logs", "1d"),
    }
    for row, (field, value) in edits.items():
        page = browser.get(url(row, "change"))
        assert errors(send(page, {field: value})) == {}
        assert list(errors(send(page))) == [field]


def test_deleting_what_has_changed_and_changing_what_is_deleted(site, browser):
    member = Member.objects.get(user=site.intern)
    deleting, editing = (browser.get(url(member, view)) for view in ("delete", "change"))
    assert save(browser, member, max="cpu 3") == {}
    refused = send(deleting)
    assert ("It was not deleted" in refused.text, "max: {cpu: 3}" in refused.text) == (True, True)
    assert send(refused).status_code == 302
    gone = send(editing, max="gpu <7>")
    assert (gone.status_code, "gpu &lt;7&gt;" in gone.text, "text-intern" in site.export()) == (409, True, False)


def test_a_queue_is_drained_from_the_list(site, browser):
    chosen = {"action": "drain", "_selected_action": [quota("intern-text").queue.pk]}
    site.submit(site.intern)
    listed = browser.post(url(Queue, "changelist"), chosen, follow=True).text
    assert "intern-text is draining" in listed
    assert re.findall(r'field-jobs_left">(.)', listed) == ["-", "1", "-", "-"]


def test_a_catalogue_is_uploaded_and_a_template_is_edited_without_pinning_what_follows(site, browser):
    def upload(content):
        file = SimpleUploadedFile("types.csv", content)
        return browser.post(reverse("admin:pools_listing_import"), opened | {"file": file}, follow=True).text

    opened = inputs(browser.get(reverse("admin:pools_listing_import")))
    content = (EXAMPLES / "instance-catalogue.csv").read_bytes()
    assert "line 3: cpu: &#x27;&lt;b&#x27; is not a quantity" in upload(content.replace(b",4,16Gi", b",<b,16Gi"))
    assert "Imported 17 instance types" in upload(content)
    assert "someone else has just imported" in upload(content)
    refused = save(browser, Pool, name="gpu", max_nodes=2, template="gpu_model: B200")
    assert refused["template"][0].startswith("gpu_model: no instance type matches the pool gpu")
    template = "gpu_model: A10G\ncapacity: spot-with-fallback\ntaints: [{key: gpu}]"
    assert save(browser, Pool, name="gpu", max_nodes=2, template=template, gpu_slices="nvidia.com/gpu.shared: .5") == {}
    assert save(browser, PoolOrder, name="o", selector="ray.io/node-type: worker", pools="gpu, gpu-on-demand") == {}

    before, pool, fallback = site.export(), *Pool.objects.all()
    assert [save(browser, row) for row in (PoolOrder.objects.get(), pool)] == [{}, {}]
    assert site.export() == before
    assert yaml.safe_load(before)["pools"][0].keys() == {"name", "max_nodes", "gpu_slices", "template"}
    page = browser.get(url(fallback, "change"), follow=True).text
    assert re.findall(r"<td>(g5[\w.]+)</td><td>(\S+?)</td>", page) == [
        *(("g5.2xlarge", "0.5"), ("g5.12xlarge", "2.2")),
        *(("g5.2xlarge", "1.2"), ("g5.12xlarge", "5.5")),
    ]
    assert browser.post(url(fallback, "delete"), {"post": "yes"}).status_code == 403
    for row in (PoolOrder.objects.get(), pool):
        browser.post(url(row, "delete"), {"post": "yes"})
    assert "pools: []" in site.export()
