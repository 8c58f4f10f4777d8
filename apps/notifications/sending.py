"""Readying a claimed delivery. Its owner's rights and the allowed hosts are checked again at each try."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.models import Q

from apps.jobs.selectors import visible_jobs
from apps.notifications import configuration, mail, selectors, webhooks, wording
from apps.notifications.models import Channel, Delivery
from apps.notifications.wire import Undelivered
from fairturn.domain.site.webhook_hosts import allowed_address


class Unwanted(Exception):
    """There is no longer anything to send."""


def prepare(delivery: Delivery) -> Callable[[], None]:
    """Sets its subject, and gives the sending itself, which needs no database. Both may raise Undelivered."""
    delivery.subject = ""
    subscription, key, events = delivery.subscription, str(delivery.key), _events(delivery)
    message = wording.compose(events)
    delivery.subject = message.subject
    if subscription.channel == Channel.EMAIL:
        server = configuration.mail_server()
        if server is None:
            raise Undelivered(configuration.NO_MAIL)
        text = wording.as_mail(message, subscription.user.username)
        return partial(mail.send, server, subscription.address, message.subject, text, key)
    try:
        address = allowed_address(subscription.address, selectors.webhook_hosts())
    except ValueError as error:
        raise Undelivered(str(error), is_final=True) from None
    document = wording.as_slack(message) if subscription.channel == Channel.SLACK else {"id": key, "events": events}
    return partial(webhooks.post, address, document, key, subscription.secret)


def _events(delivery: Delivery) -> list[dict[str, Any]]:
    subscription = delivery.subscription
    if not selectors.with_rights().filter(pk=subscription.pk).exists():
        raise Unwanted("you no longer had the right to be told")
    if subscription.paused and delivery.kind != Delivery.Kind.TEST:
        raise Unwanted("the subscription was paused")
    visible = visible_jobs(subscription.user).filter(pk__in=delivery.notices.values("job_id")).values("pk")
    notices = delivery.notices.filter(Q(job_id=None) | Q(job_id__in=visible)).order_by("id")
    if events := list(notices.values_list("data", flat=True)):
        return events
    raise Unwanted("you could no longer see its jobs")
