"""Putting a sweep's values where `{{name}}` stands, in plain text and in a shell command."""

import re
import shlex
from collections.abc import Mapping
from enum import Enum

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,62}")
PLACEHOLDER = re.compile(r"\{\{ *(" + NAME.pattern + r") *\}\}")

_PLAIN = re.compile(r"[\w@%+=:,./-]+")
# Of what a shell reads, the pieces that change no quoting, and those after which only a full parser knows it.
_HARMLESS = r"\\.|\$\{\w+\}|\$\([\w@%+=:,./ -]*\)"
_PIECES = {
    "": re.compile(
        _HARMLESS + r"|(?<![^\s;&|])#[^\n]*\n|(?P<quote>['\"])|(?P<hard><<|\(\(|\[\[|\$[{'\[]|[`#\\])", re.S
    ),
    '"': re.compile(_HARMLESS + r"|(?P<quote>\")|(?P<hard>\$[{(\[]|[`\\])", re.S),
    "'": re.compile("(?P<quote>')"),
}


class Quoting(Enum):
    NONE = ""
    SINGLE = "'"
    DOUBLE = '"'
    UNKNOWN = "?"


def is_plain(value: str) -> bool:
    """It means itself wherever it stands in a command."""
    return _PLAIN.fullmatch(value) is not None


def fill(text: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: values[match[1]], text)


class Command:
    """A shell command whose placeholders each take a value as text, inside quotes or outside them."""

    def __init__(self, text: str) -> None:
        pieces = PLACEHOLDER.split(text)
        self._start, self._rest = pieces[0], pieces[2::2]
        self.gaps: list[tuple[str, Quoting]] = []
        quoting = Quoting.NONE
        for before, name in zip(pieces[::2], pieces[1::2], strict=False):
            # The x stands for the value before, after which a # begins no comment.
            quoting = _after("x" * bool(self.gaps) + before, quoting)
            self.gaps.append((name, quoting))

    def filled(self, values: Mapping[str, str]) -> str:
        """Where the quoting is unknown, the value must be plain."""
        gaps = (_as_text(values[name], quoting) for name, quoting in self.gaps)
        return self._start + "".join(gap + rest for gap, rest in zip(gaps, self._rest, strict=True))


def _after(text: str, quoting: Quoting) -> Quoting:
    position = 0
    while quoting is not Quoting.UNKNOWN and (piece := _PIECES[quoting.value].search(text, position)):
        position = piece.end()
        if piece.lastgroup == "hard":
            quoting = Quoting.UNKNOWN
        elif piece.lastgroup == "quote":
            quoting = Quoting(piece[0]) if quoting is Quoting.NONE else Quoting.NONE
    return quoting


def _as_text(value: str, quoting: Quoting) -> str:
    return value if is_plain(value) else f"{quoting.value}{shlex.quote(value)}{quoting.value}"
