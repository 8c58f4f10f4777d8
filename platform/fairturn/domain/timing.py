"""When a schedule fires."""

import json
import re
import zoneinfo
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache

from cronsim import CronSim, CronSimError

from fairturn.domain.errors import InvalidInput, Refusal, did_you_mean, quoted
from fairturn.domain.fields import Field, read_documents
from fairturn.domain.jobfile import has, without
from fairturn.domain.nodes import Node

KEYS = ("name", "cron", "time_zone", "overlap")

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
}
_FIELDS = "five fields (minute, hour, day, month, weekday), such as 30 2 * * 1-5"
_BLOCK = re.compile(r"^schedule *:.*\n(?:[ \t].*\n|\n)*", re.M)
_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d*)(\.\d+)?", re.ASCII)


class Overlap(StrEnum):
    """What happens when a time comes and the last run has not ended."""

    SKIP = "skip"
    QUEUE = "queue"
    ALLOW = "allow"
    REPLACE = "replace"


@dataclass(frozen=True, slots=True)
class Timing:
    cron: str
    time_zone: str

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """In UTC, and each later than the last.

        Inside an hour that repeats, cronsim can answer with the first of the two, which has passed.
        """
        for local in CronSim(self.cron, moment.astimezone(zoneinfo.ZoneInfo(self.time_zone))):
            if (each := local.astimezone(UTC)) > moment:
                yield (moment := each)

    @property
    def in_words(self) -> str:
        return CronSim(self.cron, datetime.now(UTC)).explain()


def parse_cron(text: str) -> str:
    cron = " ".join(_SHORTHANDS.get(text.strip().lower(), text).split())
    if len(cron.split()) != 5 or len(cron) > 200 or not cron.isascii():
        raise ValueError(f"{quoted(text)} is not a cron line, which has {_FIELDS}")
    try:
        next(CronSim(cron, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f"{quoted(text)} has a {str(error).lower()}; a cron line has {_FIELDS}") from None
    except StopIteration:
        raise ValueError(f"{quoted(text)} names a time that never comes") from None
    return cron


def parse_time_zone(text: str) -> str:
    """Files such as `localtime` differ from machine to machine, so only the database's names count."""
    by_lowercase = {name.lower(): name for name in time_zones()}
    if (wanted := text.strip().lower().replace(" ", "_")) in by_lowercase:
        return by_lowercase[wanted]
    city = next((name for key, name in by_lowercase.items() if key.endswith(f"/{wanted}")), text[:60])
    hint = did_you_mean(city, time_zones()) or "; use a name such as Europe/Berlin or UTC"
    raise ValueError(f"there is no time zone {quoted(text)}{hint}")


def parse_overlap(text: str) -> Overlap:
    try:
        return Overlap(text.strip().lower())
    except ValueError:
        raise ValueError(f"{quoted(text)} is not one of {', '.join(Overlap)}") from None


@cache
def time_zones() -> list[str]:
    return sorted(zoneinfo.available_timezones() - {"localtime", "Factory"})


def take_schedule(documents: list[Field]) -> tuple[Field, list[Field]]:
    """The file's `schedule`, which may be empty, and its documents without it."""
    blocks = [document["schedule"] for document in documents if has(document, "schedule")]
    if len(blocks) > 1:
        blocks[1].fail("is in the file twice; one schedule submits all its jobs")
    rest = [each for each in (without(document, "schedule") for document in documents) if each.keys()]
    if not rest:
        raise InvalidInput("the file has no job to submit")
    return (blocks[0] if blocks else documents[0]["schedule"]).only(KEYS), rest


def text_without_schedule(text: str) -> str:
    """A schedule's times can be edited, so they are not kept in its file too. Comments stay wherever they can."""
    documents = read_documents(text, [])
    if not any(has(document, "schedule") for document in documents):
        return text
    wanted = [_as_json(document.node) for document in take_schedule(documents)[1]]
    try:
        trimmed = _BLOCK.sub("", text if text.endswith("\n") else f"{text}\n")
        if [_as_json(document.node) for document in read_documents(trimmed, [])] == wanted:
            return trimmed.removeprefix("---\n")
    except Refusal:  # such as an alias of something in the block
        pass
    return "\n---\n".join(wanted)


def _as_json(node: Node) -> str:
    """With numbers as they were typed."""
    if isinstance(node.value, dict):
        entries = (f"{_as_json(Node(key))}: {_as_json(value)}" for key, value in node.value.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(node.value, list):
        return f"[{', '.join(map(_as_json, node.value))}]"
    if node.value and node.plain and _LITERAL.fullmatch(node.value):
        return node.value
    return json.dumps(node.value, ensure_ascii=False)
