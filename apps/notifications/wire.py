"""Connections that end by a deadline, however slowly the other side answers."""

import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

DEADLINE = 15.0


class Undelivered(Exception):
    """Its message is shown to the subscription's owner."""

    def __init__(self, cause: str, *, is_final: bool = False, retry_after: int = 0) -> None:
        super().__init__(cause)
        self.is_final, self.retry_after = is_final, retry_after


@contextmanager
def connection(host: str, port: int, *, tls: bool) -> Iterator[socket.socket]:
    """A socket's timeout holds for each read, so a timer ends the whole exchange. Raises Undelivered."""
    ends_at = time.monotonic() + DEADLINE
    try:
        # TLS takes the socket over, so the timer needs a handle of its own.
        with _connect(host, port, ends_at) as plain, plain.dup() as handle:
            timer = threading.Timer(ends_at - time.monotonic(), _cut, [handle])
            timer.daemon = True
            timer.start()
            try:
                with ssl.create_default_context().wrap_socket(plain, server_hostname=host) if tls else plain as link:
                    yield link
            finally:
                timer.cancel()
                timer.join()
    except (OSError, Undelivered) as error:
        if time.monotonic() >= ends_at:
            raise Undelivered(f"no full answer came in {DEADLINE:g} s") from error
        if isinstance(error, ssl.SSLCertVerificationError):
            raise Undelivered(f"its certificate was refused: {error.verify_message}") from error
        if isinstance(error, OSError):
            raise Undelivered(f"the connection failed: {error.strerror or 'it was closed'}") from error
        raise


def _connect(host: str, port: int, ends_at: float) -> socket.socket:
    """Each of the host's addresses gets a share of the time that is left."""
    addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    failure: OSError = TimeoutError()
    for tried, (*_, address) in enumerate(addresses):
        share = (ends_at - time.monotonic()) / (len(addresses) - tried)
        if share > 0:
            try:
                link = socket.create_connection((str(address[0]), port), share)
            except OSError as error:
                failure = error
            else:
                link.settimeout(DEADLINE)
                return link
    raise failure


def _cut(link: socket.socket) -> None:
    with suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)
