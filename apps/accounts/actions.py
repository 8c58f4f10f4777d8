"""What a token may be allowed to do. A route says which of them its writes need, in `token_action`."""

from enum import StrEnum


class Action(StrEnum):
    READ = "read"
    SUBMIT = "submit"
    CONTROL = "control"
    """Cancel, hold, release and reprioritise."""
    MANAGE = "manage"
    """Every other change."""
