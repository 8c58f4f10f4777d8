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
from apps.audit.models import AuditRecord
from apps.pools.models import Pool, PoolOrder
from apps.queues.models import Queue
from apps.quotas.models import Quota, SiteSettings
from apps.siteconfig.catalogue import import_catalogue
from fairturn.domain.site.model import Settings
from support.paths import EXAMPLES
from support.site import token_for

pytestmark = pytest.mark.django_db


@pytest.fixture
def browser(site, client):
    client.force_login(site.admin)
    return client


def url(target, view):
    arguments = [] if isinstance(target, type) else [target.pk]
    return reverse(f"admin:{target._meta.app_label}_{target._meta.model_name}_{view}", args=arguments)


def save(browser, target, **data):
    """The form's errors, after posting it as a browser would, with `data` typed over what it shows."""
    address = url(target, "add" if isinstance(target, type) else "change")
    page = browser.get(address).context
    forms = [page["adminform"].form, *(inline.formset.management_form for inline in page["inline_admin_formsets"])]
    forms += [form for inline in page["inline_admin_formsets"] for form in inline.formset]
    shown = {field.html_name: field.value() for form in forms for field in form if field.value() is not None}
    response = browser.post(address, shown | data)
    return {} if response.status_code == 302 else response.context["adminform"].form.errors or {"inline": "errors"}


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
    pages += [reverse("admin:pools_listing_import"), reverse("admin:pools_listing_export")]
    assert {browser.get(page).status_code for page in pages} == {200}
    User.objects.filter(pk=site.engineer.pk).update(is_staff=True)
    site.engineer.user_permissions.set(Permission.objects.all())
    browser.force_login(site.engineer)
    assert {browser.get(page).status_code for page in pages} == {403}


def test_saving_a_form_untouched_changes_nothing(site, browser):
    data = yaml.safe_load(site.export())
    data["tree"]["children"][0] |= {"weight": 0.5, "per_user": {"memory": "1Gi"}, "shared_guarantee": True}
    data["tree"]["children"][0]["budget"] = {"gpu": 500, "memory": "1Ti", "cost": "0.00002", "per": "week"}
    data["queues"]["intern-text"] = {"preempt_lower_priority": True, "draining": True}
    data["departments"][0]["members"][0]["max"] = {"gpu": 2}
    data["settings"] |= {"half_life": "36h", "oversell": 1.25, "max_recycles": 0, "gang_scheduler": "volcano"}
    site.apply(yaml.safe_dump(data))
    before = site.export()
    for model in (Quota, Queue, Department, Role, Member, SiteSettings):
        for row in model.objects.all():
            assert save(browser, row) == {}
    assert site.export() == before


def test_a_quota_is_edited_in_human_units_and_audited(site, browser):
    assert save(browser, quota("intern-text"), max="cpu: 20\r\nmemory: 64Gi, gpu=0.5") == {}
    assert "max: {cpu: 20, memory: 64Gi, nvidia.com/gpu: '0.5'}" in site.export()
    assert AuditRecord.objects.last().actor == "admin"


@pytest.mark.parametrize(
    ("name", "data", "field", "message"),
    [
        ("intern-text", {"min": "cpu: 41"}, "min", "above its max of 40"),
        ("intern-text", {"max": "memory: 8GB"}, "max", "did you mean 8Gi"),
        ("intern-text", {"max": "cpu: 0,5"}, "max", "not a quantity"),
        ("intern-text", {"max": "cpu"}, "max", "name: value"),
        ("intern-text", {"namespaces": "intern-video"}, "namespaces", "is on both"),
        ("intern-text", {"weight": "0"}, "weight", "above 0"),
        ("intern-text", {"budget": "gpu: 5"}, "budget", "day, week, month"),
        ("group-text", {"namespaces": "x"}, "namespaces", "only a leaf"),
        ("group-text", {"parent": "intern-text"}, "parent", "under itself"),
        ("group-text", {"parent": ""}, "parent", "one root"),
        ("intern-text", {"parent": "group-video"}, "__all__", "does not own"),
        (None, {"name": "intern-text", "parent": "root"}, "name", "used twice"),
    ],
)
def test_quotas_are_validated_as_apply_does(site, browser, name, data, field, message):
    before = site.export()
    if data.get("parent"):
        data = data | {"parent": quota(data["parent"]).pk}
    assert message in save(browser, quota(name) if name else Quota, **data)[field][0]
    assert site.export() == before


def test_a_department_is_built_and_taken_down_in_the_admin(site, browser):
    before = site.export()
    assert save(browser, Quota, name="audio", parent=quota("root").pk, min="cpu: 2") == {}
    assert save(browser, Queue.objects.get(quota__name="audio"), policy="Block", priority=3) == {}
    assert "both" in save(browser, Department, name="audio", quota=quota("root").pk)["quota"][0]
    assert save(browser, Department, name="audio", quota=quota("audio").pk) == {}
    department = Department.objects.get(name="audio")
    role = {"department": department.pk, "name": "lead", "quotas": [quota("audio").pk], "default_priority": 4}
    assert "above" in save(browser, Role, **role)["default_priority"][0]
    assert save(browser, Role, **role, max_priority=5) == {}
    assert save(browser, Member, user=site.outsider.pk, role=department.roles.get().pk) == {}
    assert "listed twice" in save(browser, Member, user=site.outsider.pk, role=department.roles.get().pk)["user"][0]
    assert "audio: {priority: 3, policy: Block}" in site.export()
    assert site.submit(site.outsider, quota="audio").priority == 4

    assert (
        b"which the department does not have"
        in browser.post(url(department.roles.get(), "delete"), {"post": "yes"}).content
    )
    assert b"unfinished jobs" in browser.post(url(department, "delete"), {"post": "yes"}).content
    site.outsider.jobs.update(state="cancelled")
    for row in (department.members.get(), department.roles.get(), department, quota("audio")):
        assert browser.post(url(row, "delete"), {"post": "yes"}).status_code == 302
    assert site.export() == before
    assert save(browser, Quota, name="audio", parent=quota("root").pk) == {}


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


def test_sharing_and_settings_are_edited(site, browser):
    assert not save(browser, quota("group-text"), weight="2", per_user="jobs: 2", budget="cost: 9.5, per: month")
    group = yaml.safe_load(site.export())["tree"]["children"][0]
    assert (group["weight"], group["per_user"], group["budget"]) == (2, {"jobs": 2}, {"cost": 9.5, "per": "month"})
    form = browser.get(url(SiteSettings, "changelist")).context["adminform"].form
    assert set(form.fields) == {field.name for field in fields(Settings)}
    assert "above 0" in save(browser, SiteSettings.load(), half_life="0")["half_life"][0]
    assert not save(browser, SiteSettings.load(), grace_period="2m", default_image="")
    assert SiteSettings.load().values == Settings(grace_period=120)


def test_a_queue_is_drained_from_the_list(site, browser):
    chosen = {"action": "drain", "_selected_action": [quota("intern-text").queue.pk]}
    assert "intern-text is drained" in browser.post(url(Queue, "changelist"), chosen, follow=True).text


def test_a_catalogue_is_uploaded_and_a_template_is_edited_without_pinning_what_follows(site, browser):
    def upload(content):
        file = SimpleUploadedFile("types.csv", content)
        return browser.post(reverse("admin:pools_listing_import"), {"file": file}, follow=True).text

    content = (EXAMPLES / "instance-catalogue.csv").read_bytes()
    assert "line 3: cpu: &#x27;&lt;b&#x27; is not a quantity" in upload(content.replace(b",4,16Gi", b",<b,16Gi"))
    assert "Imported 17 instance types" in upload(content)
    errors = save(browser, Pool, name="gpu", max_nodes=2, template="gpu_model: B200")
    assert errors["template"][0].startswith("gpu_model: no instance type matches the pool gpu")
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
