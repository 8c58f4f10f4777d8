"""From a job's event to a server of the test's own."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.accounts.models import Member, Role
from apps.jobs import control
from apps.jobs.models import Event
from apps.notifications import budgets, configuration, outbox, relay, services, wire
from apps.notifications.models import Crossing, Delivery, Notice
from apps.notifications.sender import Sender
from apps.quotas.models import Quota, SiteSettings
from fairturn.domain.errors import InvalidInput
from fairturn.domain.fields import read_data
from fairturn.domain.states import Outcome
from fairturn.server.parts import Notifier
from support.clock import Clock
from support.paths import ROOT
from support.receivers import deliver, mail_server, self_signed, subscribe, webhook_receiver
from support.site import end
from support.waiting import at_once, eventually

pytestmark = pytest.mark.django_db


@pytest.fixture
def receiver(site):
    with webhook_receiver() as server:
        SiteSettings.objects.update(webhook_hosts=[server.url])
        yield server


def told(receiver, path):
    return [event for post in receiver.posts if post.path == path for event in post.json["events"]]


def cancelled(site, user):
    control.cancel(actor=user, job_id=site.submit(user).pk)


def outcome(subscription):
    return subscription.deliveries.values_list("state", "error").last()


def outcome_of_a_test(subscription):
    services.send_test(actor=subscription.user, subscription_id=subscription.pk)
    deliver()
    return outcome(subscription)


def test_each_is_told_what_they_chose_and_the_documented_check_accepts_it(site, receiver, monkeypatch):
    monkeypatch.setenv("FAIRTURN_PUBLIC_URL", "https://fairturn.test/")
    subscribe(site.admin, f"{receiver.url}/site", whole_site=True)
    cancelled(site, site.intern)
    own = subscribe(site.intern, f"{receiver.url}/own", started=True, preempted=True)
    subscribe(site.engineer, f"{receiver.url}/department", department="text", ended="failures")
    subscribe(site.engineer, f"{receiver.url}/nothing")
    job = site.running(site.intern, name="train")
    end(job, Outcome.PREEMPTED)
    control.cancel(actor=site.intern, job_id=job.pk)
    end(site.running(site.outsider), Outcome.FAILED)
    end(site.running(site.intern), Outcome.FAILED)
    deliver()
    deliver()

    def kinds(path):
        return " ".join(event["type"].removeprefix("job.") for event in told(receiver, path))

    assert kinds("/own") == "started preempted cancelled started failed"
    assert (kinds("/department"), kinds("/site"), kinds("/nothing")) == (
        "failed",
        "cancelled cancelled failed failed",
        "",
    )
    first = told(receiver, "/own")[0]
    about = {"id": str(job.pk), "name": "train", "user": "text-intern", "quota": "intern-text", "state": "running"}
    assert (first["job"], first["url"]) == (about, f"https://fairturn.test/jobs/{job.pk}/")
    assert not Notice.objects.exists()

    snippet = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/notifications.md").read_text(), re.DOTALL)[1], snippet)
    check, [post] = snippet["is_from_fairturn"], [post for post in receiver.posts if post.path == "/own"]
    assert check(own.secret, post.headers, post.body)
    assert not check(own.secret, post.headers, post.body + b" ")
    assert not check(own.secret, {}, post.body)
    assert not check(services.renew_secret(actor=site.intern, subscription_id=own.pk).secret, post.headers, post.body)


def test_retries_back_off_under_one_id_and_old_deliveries_are_pruned(site, receiver, monkeypatch):
    clock, subscription = Clock(monkeypatch), subscribe(site.intern, receiver.url)
    receiver.answers = [(429, {"Retry-After": "45"}), *[(500, {})] * 8]
    cancelled(site, site.intern)
    deliver()
    assert outcome(subscription) == ("pending", "it answered 429 Too Many Requests")
    pauses = []
    while due_at := Delivery.objects.get().due_at:
        pauses.append((due_at - timezone.now()).total_seconds())
        clock.go_to(clock.seconds(due_at))
        deliver()
    assert pauses == [45, 60, 300, 900, 3600, 10800, 21600, 43200]
    assert outcome(subscription) == ("failed", "it answered 500 Internal Server Error")
    assert [post.headers["Webhook-Id"] for post in receiver.posts] == [str(Delivery.objects.get().key)] * 9

    cancelled(site, site.intern)
    relay.relay()
    [dead] = outbox.due()
    assert outbox.claim(dead)
    clock.go_to(15 * 86400)
    outbox.prune()
    assert Delivery.objects.get() == dead
    deliver()
    outbox.settle(dead, wire.Undelivered("from a sender whose claim had lapsed"))
    assert (outcome(subscription), len(receiver.posts)) == (("sent", ""), 10)


def test_no_redirect_is_followed_and_a_host_that_is_no_longer_allowed_gets_nothing(site, receiver):
    subscription = subscribe(site.intern, receiver.url)
    with webhook_receiver() as other:
        with pytest.raises(InvalidInput, match=f"add {other.url} to settings.webhook_hosts"):
            subscribe(site.intern, other.url)
        receiver.answers = [(307, {"Location": other.url})]
        cancelled(site, site.intern)
        deliver()
        assert outcome(subscription) == ("failed", "it answered 307 Temporary Redirect, and redirects are not followed")
        SiteSettings.objects.update(webhook_hosts=[other.url])
        assert "webhooks may not go there" in outcome_of_a_test(subscription)[1]
        assert (len(receiver.posts), other.posts) == (1, [])
        subscription = subscribe(site.intern, other.url)
    assert outcome_of_a_test(subscription) == ("failed", "the connection failed: Connection refused")


def test_a_slow_receiver_delays_no_other_and_is_cut_off(site, receiver, monkeypatch):
    slow, quick = subscribe(site.intern, f"{receiver.url}/drip"), subscribe(site.intern, receiver.url)
    monkeypatch.setattr(wire, "DEADLINE", 600)
    cancelled(site, site.intern)
    relay.relay()
    sender = Sender()
    sender.dispatch()
    sender.collect(120)
    assert (outcome(slow), outcome(quick)) == (("pending", ""), ("sent", ""))
    receiver.released.set()
    sender.collect(120)
    assert outcome(slow) == ("pending", "it gave no HTTP answer")

    receiver.released.clear()
    monkeypatch.setattr(wire, "DEADLINE", 0.2)
    assert outcome_of_a_test(slow) == ("failed", "no full answer came in 0.2 s")


def test_rights_are_checked_again_when_it_is_sent(site, receiver):
    left = subscribe(site.intern, receiver.url)
    demoted = subscribe(site.engineer, receiver.url, department="text")
    paused = subscribe(site.outsider, receiver.url)
    cancelled(site, site.intern)
    cancelled(site, site.outsider)
    relay.relay()
    Member.objects.filter(user=site.intern).delete()
    Role.objects.update(manager=False)
    services.change(actor=site.outsider, subscription_id=paused.pk, wanted=read_data({"paused": True}))
    deliver()
    assert [outcome(each) for each in (left, demoted, paused)] == [
        ("dropped", "you could no longer see its jobs"),
        ("dropped", "you no longer had the right to be told"),
        ("dropped", "the subscription was paused"),
    ]
    cancelled(site, site.outsider)
    services.change(actor=site.outsider, subscription_id=paused.pk, wanted=read_data({"paused": False}))
    deliver()
    assert (receiver.posts, set(Delivery.objects.values_list("subject", flat=True))) == ([], {""})


def test_a_long_burst_makes_few_mails_and_loses_no_event(site, receiver, monkeypatch):
    clock, job = Clock(monkeypatch), site.submit(site.intern, name="sweep")
    with mail_server(monkeypatch) as mailbox:
        subscribe(site.intern, "intern@fairturn.test", "email")
        subscribe(site.intern, receiver.url)
        for minute, kinds in enumerate([["succeeded"]] * 10 + [["succeeded"] * 249 + ["failed"]] + [[]] * 2):
            clock.go_to(minute * 60)
            Event.objects.bulk_create(Event(job=job, state=kind, kind=kind) for kind in kinds)
            deliver()
    one = f"Job {job.pk} (sweep) succeeded"
    subjects = [mail["Subject"].removeprefix("[Fairturn] ") for mail in mailbox.mails]
    assert subjects == [*[one] * 6, "Jobs: 2 succeeded", "Jobs: 1 failed, 251 succeeded"]
    digest = mailbox.mails[-1].get_content()
    assert digest.startswith(f"Job {job.pk} (sweep) failed")
    assert "And 232 more" in digest
    assert [len(post.json["events"]) for post in receiver.posts] == [*[1] * 10, 100, 100, 50]


def test_users_text_stays_text_in_slack_and_in_mail(site, receiver, monkeypatch):
    monkeypatch.setenv("FAIRTURN_PUBLIC_URL", "https://fairturn.test")
    job = site.submit(site.intern)
    job.name = "é <!channel> @here [a](b) https://x.test\nBcc: =?utf-8?q?=0A?="
    job.save()
    with mail_server(monkeypatch) as mailbox:
        subscribe(site.intern, "intern@fairturn.test", "email")
        subscribe(site.intern, receiver.url, "slack")
        control.cancel(actor=site.intern, job_id=job.pk)
        deliver()
    [post], [mail] = receiver.posts, mailbox.mails
    text = post.json["text"].replace("\u200b", "~")
    assert text.startswith(f"Job {job.pk} (é &lt;!channel&gt; @~here [a]~(b) https:~//x.~test Bcc: ")
    assert text.endswith(f" <https://fairturn.test/jobs/{job.pk}/|Open>")
    assert mail["Subject"].endswith("(é <!channel> @here [a](b) https://x.test Bcc: = ?utf-8?q?=0A?=) was cancelled")
    assert (mail["From"], mail["To"], mail["Bcc"]) == ("Queue <queue@fairturn.test>", "intern@fairturn.test", None)
    assert f"https://fairturn.test/jobs/{job.pk}/" in mail.get_content()


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_tls_needs_a_trusted_certificate_and_mail_refusals_are_told_apart(site, monkeypatch, tmp_path):
    tls = self_signed(tmp_path / "server.pem")
    with webhook_receiver(tls) as receiver, mail_server(monkeypatch, "smtp+tls://me:p%40ss@", tls_context=tls) as box:
        SiteSettings.objects.update(webhook_hosts=[receiver.url.removeprefix("https://")])
        hook, mail = subscribe(site.intern, receiver.url), subscribe(site.intern, "intern@fairturn.test", "email")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
        for subscription in (hook, mail):
            assert outcome_of_a_test(subscription) == ("failed", "its certificate was refused: self-signed certificate")
        assert box.logins == []
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
        assert [outcome_of_a_test(hook), outcome_of_a_test(mail)] == [("sent", "")] * 2
        assert box.logins == [(b"me", b"p@ss")]
        for refusal, state in (("451 later", "pending"), ("550 no such user", "failed")):
            box.refusals = [refusal]
            cancelled(site, site.intern)
            deliver()
            assert outcome(mail) == (state, f"the mail server answered {refusal}")
    with mail_server(monkeypatch, "smtp+ssl://", ssl_context=tls) as box:
        assert (outcome_of_a_test(mail), len(box.mails)) == (("sent", ""), 1)


@pytest.mark.parametrize(
    ("url", "sender", "cause"),
    [
        ("smtps://me:hunter2@mail.test", "a@b.test", "FAIRTURN_EMAIL_URL: must be smtp://"),
        ("smtp+tls://me:hunter2/x@mail.test", "a@b.test", "signs in a password"),
        ("smtp://me:hunter2@mail.test", "a@b.test", "unencrypted"),
        ("smtp://mail.test", "", "FAIRTURN_EMAIL_FROM: must be"),
    ],
)
def test_a_wrong_mail_setting_is_refused_without_its_password(monkeypatch, url, sender, cause):
    monkeypatch.setenv("FAIRTURN_EMAIL_URL", url)
    monkeypatch.setenv("FAIRTURN_EMAIL_FROM", sender)
    with pytest.raises(InvalidInput, match=cause) as refusal:
        configuration.check()
    assert "hunter2" not in str(refusal.value)


def test_a_threshold_is_told_once_in_each_period(site, receiver, monkeypatch):
    clock = Clock(monkeypatch)
    Quota.objects.filter(name="intern-text").update(budget={"cpu": 100_000}, budget_period="day")
    subscribe(site.engineer, receiver.url, department="text", budget_thresholds=[100, 50, 80])
    subscribe(site.admin, f"{receiver.url}/video", department="video", budget_thresholds=[1])
    site.running(site.intern, cpu=10)
    heard = []
    for hour in (4, 5, 6, 11, 12, 25, 32):
        clock.go_to(hour * 3600)
        budgets.check()
        deliver()
        heard += [(hour, post.json["events"][0]["budget"]["threshold"]) for post in receiver.posts]
        receiver.posts.clear()
    assert heard == [(5, 50), (11, 100), (32, 80)]
    assert Delivery.objects.last().subject == "intern-text has spent 80% of its budget for the day"
    clock.go_to((timedelta(days=1, hours=1) + outbox.KEEP).total_seconds())
    outbox.prune()
    assert sorted(Crossing.objects.values_list("threshold", flat=True)) == [50, 80]


@pytest.mark.django_db(transaction=True)
@pytest.mark.both_databases
def test_two_senders_tell_each_event_once(site, receiver, django_assert_num_queries):
    job = site.submit(site.intern)
    for path in "abc":
        subscribe(site.intern, f"{receiver.url}/{path}")
    Event.objects.bulk_create(Event(job=job, state="failed", kind="failed") for _ in range(150))
    at_once(deliver, deliver, deliver)
    for path in "abc":
        ids = [event["id"] for event in told(receiver, f"/{path}")]
        assert len(ids) == len(set(ids)) == 150
    with django_assert_num_queries(3):
        deliver()

    part = Notifier()
    cancelled(site, site.intern)
    part.start()
    eventually(lambda: Delivery.objects.filter(state="sent").count() == 9)
    part.stop()
    part.join()
    assert told(receiver, "/c")[-1]["type"] == "job.cancelled"
