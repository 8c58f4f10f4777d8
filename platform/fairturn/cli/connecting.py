from contextlib import suppress

from fairturn.cli.output import say
from fairturn.client import Client


def connect() -> Client:
    return Client.discover(on_retry=_say_why_it_takes_longer)


def _say_why_it_takes_longer(error: Exception) -> None:
    with suppress(OSError):  # a cancelled pipeline may have closed it, and the job must still be cancelled
        say(f"Trying again: {error}")
