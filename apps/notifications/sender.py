"""The loop that fills the outbox and empties it.

Each try has a thread of its own, so a slow receiver holds up only its own subscription. Those threads use no database.
"""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import close_old_connections, connections

from apps.notifications import budgets, outbox, relay, sending
from apps.notifications.models import Channel, Delivery
from apps.notifications.wire import Undelivered

logger = logging.getLogger(__name__)

PAUSE = 1
MOST_AT_ONCE = 200
MOST_MAILS_AT_ONCE = 4  # they all go to one server

_CHORES: dict[Callable[[], None], int] = {budgets.check: 30, outbox.prune: 3600}
_OUR_FAULT = "Fairturn could not send it; the cause is in its log"


class Sender:
    def __init__(self) -> None:
        self.in_flight: dict[int, Delivery] = {}
        """By subscription."""
        self._answers: queue.SimpleQueue[tuple[Delivery, Undelivered | None]] = queue.SimpleQueue()
        self._chores_due = dict.fromkeys(_CHORES, 0.0)

    def run(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            has_more = False
            with _logged("read the event feed"):
                close_old_connections()
                has_more = relay.relay()
            for chore, interval in _CHORES.items():
                if time.monotonic() >= self._chores_due[chore]:
                    self._chores_due[chore] = time.monotonic() + interval
                    with _logged(f"run {chore.__module__}.{chore.__name__}"):
                        chore()
            with _logged("read the outbox"):
                self.dispatch()
            if self.in_flight or has_more:
                self.collect(0 if has_more else PAUSE)
            else:
                stopping.wait(PAUSE)
        self.collect(PAUSE / 2 if self.in_flight else 0)
        connections.close_all()

    def dispatch(self) -> None:
        for delivery in outbox.due():
            if self._has_room_for(delivery) and outbox.claim(delivery):
                self._begin(delivery)

    def collect(self, patience: float) -> None:
        """Records the answers that have come, after waiting so many seconds for the first."""
        with suppress(queue.Empty):
            while True:
                delivery, failure = self._answers.get(timeout=patience)
                del self.in_flight[delivery.subscription_id]
                with _logged(f"record the answer to {delivery}"):
                    outbox.settle(delivery, failure)
                patience = 0

    def _has_room_for(self, delivery: Delivery) -> bool:
        if delivery.subscription_id in self.in_flight or len(self.in_flight) >= MOST_AT_ONCE:
            return False
        mails = sum(each.subscription.channel == Channel.EMAIL for each in self.in_flight.values())
        return delivery.subscription.channel != Channel.EMAIL or mails < MOST_MAILS_AT_ONCE

    def _begin(self, delivery: Delivery) -> None:
        try:
            send = sending.prepare(delivery)
            threading.Thread(target=self._try, args=(delivery, send), name="delivery", daemon=True).start()
            self.in_flight[delivery.subscription_id] = delivery
        except sending.Unwanted as cause:
            outbox.finish(delivery, Delivery.State.DROPPED, str(cause))
        except Exception as error:
            outbox.settle(delivery, _as_failure(delivery, error))

    def _try(self, delivery: Delivery, send: Callable[[], None]) -> None:
        try:
            send()
        except Exception as error:
            self._answers.put((delivery, _as_failure(delivery, error)))
        else:
            self._answers.put((delivery, None))


def _as_failure(delivery: Delivery, error: Exception) -> Undelivered:
    if isinstance(error, Undelivered):
        logger.warning("Try %s of %s failed: %s", delivery.tries, delivery, error)
        return error
    logger.error("Could not send %s", delivery, exc_info=error)
    return Undelivered(_OUR_FAULT)


@contextmanager
def _logged(what: str) -> Iterator[None]:
    """Nothing that goes wrong with notifications may stop the process that sends the scheduler its ticks."""
    try:
        yield
    except Exception:
        logger.exception("Could not %s", what)
