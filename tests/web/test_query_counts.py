"""The pages whose own tests do not count their queries, and the pages of a site whose queues block and reserve."""

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts import tokens
from apps.accounts.models import Member
from apps.notifications import services as notifications
from apps.siteconfig import service_accounts
from apps.sizing.models import Sampling
from fairturn.domain.fields import read_data
from support.site import attempt_of, end

pytestmark = pytest.mark.django_db

PAGES = """
    / /jobs/ /queues/ /jobs/{waiting}/ /jobs/{running}/manifest/ /submit/?clone={running} /templates/new/ /sweeps/new/
    /schedules/new/ /idle-gpus/ /members/ /account/ /account/service-accounts/ /account/service-accounts/{account}/
    /account/notifications/ /account/notifications/deliveries/ /account/notifications/{subscription}/
    /admin/ /admin/history/ /admin/auth/user/ /admin/accounts/member/ /admin/accounts/token/ /admin/queues/queue/
    /admin/audit/auditrecord/
"""
SITE = """
pools: [{name: a, selector: {p: a}, nodes: %d, node: {cpu: 32}, price: 1}]
queues: {intern-text: {policy: Block}}
settings: {reserve_after: 0, webhook_hosts: ["http://127.0.0.1:9000"]}
"""


def add_one_of_everything(site, leaf):
    admin, now, like = site.admin, timezone.now(), Member.objects.get(user=site.intern)
    Member.objects.create(user=User.objects.create(username=leaf), department=like.department, role=like.role)
    wanted = {"name": leaf, "role": "intern", "department": "text"}
    account = service_accounts.create(actor=admin, request=read_data(wanted)).user.username
    tokens.issue(actor=admin, name=leaf)
    hook = {"channel": "webhook", "address": f"http://127.0.0.1:9000/{leaf}"}
    subscription = notifications.subscribe(actor=admin, wanted=read_data(hook)).pk
    notifications.send_test(actor=admin, subscription_id=str(subscription))
    end(site.running(admin, quota=leaf, cpu=1))
    running = site.running(admin, quota=leaf, cpu=10)
    idle = {"gpus_held": 1, "idle_gpus": 1, "idle_since": now, "gpus_read_at": now}
    Sampling.objects.create(attempt=attempt_of(running), groups={}, **idle)
    return {"running": running.pk, "account": account, "subscription": subscription}


def test_pages_make_the_same_queries_for_more_jobs_queues_members_and_nodes(site, client):
    client.force_login(site.admin)
    typed, counts = {"key": "k", "entrypoint": "true", "quota": "intern-text", "cpu": 1}, []
    for nodes, leaves in ((4, ["intern-text"]), (40, ["algorithm-text", "algorithm-video", "intern-video"])):
        site.apply(SITE % nodes)
        ids = [add_one_of_everything(site, leaf) for leaf in leaves][-1]
        waiting = [site.submit(site.admin, quota=leaf, cpu=cpu) for leaf in leaves for cpu in (31, 32)]
        counts.append({})
        for page in (*PAGES.split(), "/submit/preview/"):
            address = page.format(waiting=waiting[0].pk, **ids)
            with CaptureQueriesContext(connection) as queries:
                response = client.post(address, typed) if "preview" in page else client.get(address)
            assert response.status_code == 200, page
            counts[-1][page] = len(queries)
        assert response.context["prospect"].cost.hourly > 0
    assert counts[0] == counts[1]
