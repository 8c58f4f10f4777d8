"""A longer time limit, as a new total such as `3h` or an addition such as `+1h`."""

from dataclasses import dataclass

from fairturn.domain.durations import parse_duration
from fairturn.domain.fields import Field


@dataclass(frozen=True, slots=True)
class Extension:
    seconds: float
    is_addition: bool

    def applied_to(self, limit: float) -> float:
        return limit + self.seconds if self.is_addition else self.seconds


def read_extension(field: Field) -> Extension:
    return field.required().parsed(_parse)


def _parse(text: str) -> Extension:
    spelled = text.strip()
    return Extension(parse_duration(spelled.removeprefix("+")), spelled.startswith("+"))
