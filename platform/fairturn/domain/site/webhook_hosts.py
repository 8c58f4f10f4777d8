"""The hosts that webhooks may go to."""

from fairturn.domain.fields import Field


def read_webhook_hosts(field: Field) -> tuple[str, ...]:
    return tuple(field.texts())
