"""Cancelling what `submit --wait` has submitted, when its pipeline is cancelled."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from time import monotonic
from types import FrameType

from fairturn.cli import following
from fairturn.cli.output import say
from fairturn.client import ApiError, Client, Unreachable

GRACE_SECONDS = 30
"""From the signal until it gives up on the server."""
_ECHO_SECONDS = 1


class _Stopped(BaseException):
    """Like KeyboardInterrupt, it passes every `except Exception`."""


class Guard:
    """SIGINT and SIGTERM end the wait at once, but wait for a submission's answer, without which there is no id."""

    def __init__(self, client: Client) -> None:
        self.ids: list[str] = []
        """As `submit` prints them."""
        self._client = client
        self._signal = 0
        self._signalled_at = 0.0
        self._is_unanswered = False

    @contextmanager
    def armed(self) -> Iterator[None]:
        """After a signal it exits as a shell would, with 128 and the signal's number."""
        signals = (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)
        earlier = {number: signal.signal(number, self._on_signal) for number in signals}
        try:
            yield
        except BaseException:
            if not self._signal:
                raise
            self._cancel()
            sys.exit(128 + self._signal)
        finally:
            signal.alarm(0)
            for number, handler in earlier.items():
                signal.signal(number, handler)

    @contextmanager
    def submitting(self) -> Iterator[None]:
        """Its body sends the request, and adds to `ids`."""
        self._is_unanswered = True
        try:
            yield
        except ApiError:
            self._is_unanswered = False
            raise
        self._is_unanswered = False
        if self._signal:
            raise _Stopped

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self._signal:
            self._signal, self._signalled_at = number, monotonic()
            signal.alarm(GRACE_SECONDS)
            if not self._is_unanswered:
                raise _Stopped
        # Runners follow SIGINT with SIGTERM, and wrappers pass on a signal that the whole group got. A second
        # Ctrl-C, though, is someone who will not wait.
        elif number == signal.SIGALRM or (number == signal.SIGINT and monotonic() > self._signalled_at + _ECHO_SECONDS):
            raise _Stopped

    def _cancel(self) -> None:
        notes, left = [], list(self.ids)
        with suppress(_Stopped, Unreachable):
            while left:  # the last first, so that none starts because the one before it has just succeeded
                notes.append(self._cancel_one(left[-1]))
                left.pop()
        notes += [f"Could not cancel {each}; run `{_command(each)}`" for each in left]
        if self._is_unanswered and not self.ids:
            notes.append("The server did not answer, and may have taken the job; see `fairturn jobs --mine`")
        with suppress(OSError):  # only now, since whatever reads this may have been stopped too
            for note in filter(None, notes):
                say(note)

    def _cancel_one(self, given: str) -> str:
        try:
            if given.startswith("sweep-"):
                return following.describe_sweep(self._client.act_on_sweep(given, "cancel"))
            return following.describe_state(self._client.cancel(given))
        except ApiError as error:
            has_ended = error.status == HTTPStatus.CONFLICT
            return "" if has_ended else f"Could not cancel {given}: {error}"


def _command(given: str) -> str:
    return f"fairturn {'sweep ' * given.startswith('sweep-')}cancel {given}"
