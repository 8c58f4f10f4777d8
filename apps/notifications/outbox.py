"""Deliveries, from their first notice until they are pruned. Each is sent at least once, or given up with a cause."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db.models import Count, F, Max, Min, QuerySet
from django.utils import timezone

from apps.notifications.models import Channel, Crossing, Delivery, Notice, Subscription
from apps.notifications.wire import Undelivered

WEBHOOK_SIZE = 100
RETRY_AFTER = (10, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
CLAIM = timedelta(minutes=2)
KEEP = timedelta(days=14)

# For people, the first few messages go at once. Then the gap between them doubles, and each gathers what comes in it.
PROMPT_MESSAGES, PACING_WINDOW = 5, timedelta(hours=3)
FIRST_GAP, LONGEST_GAP = timedelta(minutes=1), timedelta(minutes=15)


def lock(subscription_ids: Iterable[int]) -> QuerySet[Subscription]:
    """Whoever adds to a subscription's deliveries holds this lock, as does whoever deletes it."""
    return Subscription.objects.select_for_update(no_key=True).filter(pk__in=list(subscription_ids)).order_by("id")


def add(subscription: Subscription, notices: list[Notice]) -> None:
    """Notices of jobs join the delivery that has not yet been tried. Its lock keeps a sender from claiming it now."""
    for_a_program = subscription.channel == Channel.WEBHOOK
    about_jobs = subscription.deliveries.filter(kind=Delivery.Kind.JOBS)
    delivery = about_jobs.select_for_update().filter(due_at__isnull=False, tries=0).last()
    grown = set()
    for notice in notices:
        if delivery is None or (for_a_program and delivery.size >= WEBHOOK_SIZE):
            due_at = timezone.now() if for_a_program else _next_turn(about_jobs)
            delivery = subscription.deliveries.create(kind=Delivery.Kind.JOBS, due_at=due_at)
        notice.delivery = delivery
        delivery.size += 1
        grown.add(delivery)
    Notice.objects.bulk_create(notices)
    Delivery.objects.bulk_update(grown, ["size"])


def add_alone(subscription: Subscription, kind: Delivery.Kind, notice: Notice) -> Delivery:
    notice.delivery = subscription.deliveries.create(kind=kind, size=1, due_at=timezone.now())
    notice.save()
    return notice.delivery


def due() -> list[Delivery]:
    """The oldest that is due of each subscription."""
    ready = Delivery.objects.filter(due_at__lte=timezone.now())
    if not ready.exists():
        return []
    firsts = ready.values("subscription").annotate(first=Min("id")).values("first")
    return list(Delivery.objects.filter(pk__in=firsts).select_related("subscription__user").order_by("due_at"))


def claim(delivery: Delivery) -> bool:
    """The sole right to try it. If the sender dies, the claim lapses and the delivery is due again."""
    now = timezone.now()
    if not _as_read(delivery).filter(due_at__lte=now).update(tries=F("tries") + 1, tried_at=now, due_at=now + CLAIM):
        return False
    delivery.tries += 1
    return True


def settle(delivery: Delivery, failure: Undelivered | None) -> None:
    """What came of a try. A test is tried once, because someone is waiting for the answer."""
    if failure is None:
        finish(delivery, Delivery.State.SENT)
    elif failure.is_final or delivery.kind == Delivery.Kind.TEST or delivery.tries > len(RETRY_AFTER):
        finish(delivery, Delivery.State.FAILED, str(failure))
    else:
        pause = timedelta(seconds=max(RETRY_AFTER[delivery.tries - 1], failure.retry_after))
        _as_read(delivery).update(due_at=timezone.now() + pause, subject=delivery.subject, error=str(failure))


def finish(delivery: Delivery, state: Delivery.State, error: str = "") -> None:
    """No transaction, which could deadlock with removing its subscription. Notices that are left are pruned."""
    if _as_read(delivery).update(state=state, due_at=None, subject=delivery.subject, error=error):
        delivery.notices.all().delete()


def prune() -> None:
    long_ago = timezone.now() - KEEP
    old = Delivery.objects.filter(due_at=None, created_at__lt=long_ago)
    while batch := list(old.values_list("id", flat=True)[:500]):
        Delivery.objects.filter(pk__in=batch).delete()
    Crossing.objects.filter(renews_at__lt=long_ago).delete()


def _as_read(delivery: Delivery) -> QuerySet[Delivery]:
    """Nothing, if another sender has claimed it since."""
    return Delivery.objects.filter(pk=delivery.pk, tries=delivery.tries, state=Delivery.State.PENDING)


def _next_turn(deliveries: QuerySet[Delivery]) -> datetime:
    now = timezone.now()
    lately = deliveries.filter(tried_at__gt=now - PACING_WINDOW).aggregate(count=Count("id"), last=Max("tried_at"))
    if lately["count"] < PROMPT_MESSAGES:
        return now
    gap = min(FIRST_GAP * 2 ** min(lately["count"] - PROMPT_MESSAGES, 10), LONGEST_GAP)
    turn: datetime = lately["last"] + gap
    return max(now, turn)
