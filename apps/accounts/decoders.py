import json
from typing import Any


class SortedKeys(json.JSONDecoder):
    """PostgreSQL keeps keys in an order of its own, which would show as a change in every export."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, object_hook=lambda entries: dict(sorted(entries.items())))
