"""Printing. Results go to standard output, and everything else to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

import click

from fairturn.domain.resources import JOBS, describe, from_numbers

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class Exit(IntEnum):
    JOB_FAILED = 1
    BAD_INPUT = 2
    UNREACHABLE = 3
    INTERRUPTED = 130


def say(message: str) -> None:
    click.echo(_harmless(message), err=True)


def warn(warnings: Iterable[object]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def print_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2 if sys.stdout.isatty() else None))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: int = 0) -> None:
    """One line a row with the last column unpadded, which suits grep as well as people.

    The last `numbers` columns are set to the right.
    """
    lines = [["" if cell is None else _harmless(str(cell)) for cell in row] for row in [headings, *rows] if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.ljust] * (len(widths) - numbers) + [str.rjust] * numbers
    for line in lines:
        click.echo("  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip())


def print_list(heading: str, lines: Sequence[str]) -> None:
    """After a blank line, and only if it has any lines."""
    if lines:
        click.echo(_harmless("\n  ".join([f"\n{heading}", *lines])))


def amounts(numbers: Mapping[str, float]) -> str:
    return describe(from_numbers(numbers))


def demand(numbers: Mapping[str, float]) -> str:
    return amounts({name: number for name, number in numbers.items() if name != JOBS})


def _harmless(text: str) -> str:
    """Other people's text must not steer this terminal."""
    return _CONTROL.sub("\ufffd", text)
