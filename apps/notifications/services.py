"""What people do with their subscriptions. Pages and the API both give it a document."""

import re
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Department
from apps.accounts.selectors import managed_departments
from apps.audit import services as audit
from apps.jobs import feed
from apps.notifications import configuration, notices, outbox, selectors, webhooks
from apps.notifications.models import Channel, Delivery, Endings, Subscription
from fairturn.domain.errors import Conflict, Forbidden, InvalidInput, quoted
from fairturn.domain.fields import Field
from fairturn.domain.site.webhook_hosts import allowed_address, parse_address

CHANGEABLE = ("started", "ended", "preempted", "budget_thresholds", "paused")
FIELDS = ("channel", "address", "department", "whole_site", *CHANGEABLE)
MOST_SUBSCRIPTIONS = 20
MOST_THRESHOLDS, HIGHEST_THRESHOLD = 10, 1000
MOST_TESTS_AN_HOUR = 20
LONGEST_ADDRESS = 1999  # a slash may be added

_CHANNEL, _ENDINGS = (re.compile("|".join(choices.values)) for choices in (Channel, Endings))


def subscribe(*, actor: User, wanted: Field) -> Subscription:
    channel = wanted["channel"].matching(_CHANNEL, "email, webhook or slack")
    destination = {"channel": channel, "address": _address(actor, channel, wanted["address"])}
    scope = {"department": _department(actor, wanted), "whole_site": wanted["whole_site"].flag()}
    secret = webhooks.new_secret() if channel == Channel.WEBHOOK else ""
    subscription = Subscription(user=actor, secret=secret, since=feed.catch_up(), **destination, **scope)
    _choose(subscription, wanted)
    with transaction.atomic():
        User.objects.select_for_update(no_key=True).get(pk=actor.pk)  # so that a double click makes one
        if actor.subscriptions.filter(**destination, **scope).exists():
            raise Conflict("you have a subscription to these jobs at this address; change that one", field="address")
        if actor.subscriptions.count() >= MOST_SUBSCRIPTIONS:
            raise Conflict(f"you have {MOST_SUBSCRIPTIONS} subscriptions, which is the most; remove one first")
        subscription.save()
        _record(actor, "create", subscription)
    return subscription


@transaction.atomic
def change(*, actor: User, subscription_id: str, wanted: Field) -> Subscription:
    """What is left out stays as it is."""
    subscription = selectors.get_subscription(actor, subscription_id, lock=True)
    was_paused = subscription.paused
    _choose(subscription, wanted)
    if was_paused and not subscription.paused:
        subscription.since = feed.latest_cursor()
    subscription.save()
    _record(actor, "change", subscription)
    return subscription


@transaction.atomic
def renew_secret(*, actor: User, subscription_id: str) -> Subscription:
    subscription = selectors.get_subscription(actor, subscription_id, lock=True)
    if subscription.channel != Channel.WEBHOOK:
        raise Conflict("only a signed webhook has a secret")
    subscription.secret = webhooks.new_secret()
    subscription.save()
    _record(actor, "renew-secret", subscription)
    return subscription


@transaction.atomic
def unsubscribe(*, actor: User, subscription_id: str) -> None:
    subscription = selectors.get_subscription(actor, subscription_id, lock=True)
    _record(actor, "delete", subscription)
    subscription.delete()


@transaction.atomic
def send_test(*, actor: User, subscription_id: str) -> Delivery:
    """It takes the same way as any other message, so it also shows whether a sender is running."""
    subscription = selectors.get_subscription(actor, subscription_id, lock=True)
    lately = Delivery.objects.filter(subscription__user=actor, created_at__gt=timezone.now() - timedelta(hours=1))
    if lately.filter(kind=Delivery.Kind.TEST).count() >= MOST_TESTS_AN_HOUR:
        raise Conflict(f"you have sent {MOST_TESTS_AN_HOUR} tests in the last hour; try again later")
    _record(actor, "test", subscription)
    return outbox.add_alone(subscription, Delivery.Kind.TEST, notices.of_test())


def _address(actor: User, channel: str, field: Field) -> str:
    text = field.text().strip()
    if len(text) > LONGEST_ADDRESS:
        field.fail(f"must have at most {LONGEST_ADDRESS:,} characters")
    if channel != Channel.EMAIL:
        try:
            return str(allowed_address(field.required().text().strip(), selectors.webhook_hosts()))
        except ValueError as error:
            field.fail(str(error))
    if configuration.mail_server() is None:
        raise InvalidInput(configuration.NO_MAIL, field="channel")
    address = text or actor.email or field.required().text()
    if not configuration.is_mail_address(address):
        field.fail(f"{quoted(address)} is not one e-mail address, in ASCII")
    return address


def _department(actor: User, wanted: Field) -> Department | None:
    name = wanted["department"].text()
    if wanted["whole_site"].flag():
        if not actor.is_superuser:
            raise Forbidden("only site admins may be told of the whole site", field="whole_site")
        if name:
            wanted["department"].fail("give either this or whole_site")
    department = managed_departments(actor).filter(name=name).first() if name else None
    if name and department is None:
        raise Forbidden(f"you manage no department {quoted(name)}", field="department")
    return department


def _choose(subscription: Subscription, wanted: Field) -> None:
    for name in ("started", "preempted", "paused"):
        setattr(subscription, name, wanted[name].flag(getattr(subscription, name)))
    if wanted["ended"]:
        subscription.ended = wanted["ended"].matching(_ENDINGS, "all, failures or none")
    if thresholds := wanted["budget_thresholds"]:
        percents = {item.required().integer(least=1, most=HIGHEST_THRESHOLD) for item in thresholds.items()}
        if len(percents) > MOST_THRESHOLDS:
            thresholds.fail(f"give at most {MOST_THRESHOLDS}")
        if percents and subscription.is_personal:
            thresholds.fail("only a subscription to a department, or to the whole site, covers budgets")
        subscription.budget_thresholds = sorted(percents)
    if not subscription.topics:
        wanted["ended"].fail("choose at least one thing to be told of")


def _record(actor: User, verb: str, subscription: Subscription) -> None:
    by_mail = subscription.channel == Channel.EMAIL
    where = subscription.address if by_mail else parse_address(subscription.address).entry  # a path may be a secret
    detail = f"{subscription.channel} to {where}"
    audit.record(actor=actor, action=f"subscription.{verb}", subject=str(subscription), detail=detail)
