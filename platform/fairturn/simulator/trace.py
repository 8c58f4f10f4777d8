"""Reading a scenario's CSV of jobs, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from fairturn.domain.errors import InvalidInput, Problem, quoted
from fairturn.domain.fields import Field
from fairturn.domain.nodes import Node
from fairturn.domain.text import decode

T = TypeVar("T")

_REQUIRED = ("name", "quota", "at", "runs")
_JOB_COLUMNS = (*_REQUIRED, "user", "priority", "preemptible", "time_limit", "retries", "stops_in", "stuck", "fails")
_TEXT_COLUMNS = ("name", "quota", "user", "after")
_OWN_COLUMNS = ("name", "at", "runs", "after")
# 1,500 could be either kind of comma, so it is left to be refused.
_DECIMAL_COMMA = re.compile(r"(?![1-9]\d{0,2},\d{3}$)\d+,\d+")
_DECIMAL_COMMA_CELL = re.compile(r"(?m)(^|[;\t|])\d+,\d+($|[;\t|])")
_THOUSANDS_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True, slots=True)
class Row:
    """Its lines are not the scenario's, so whatever is said of it carries its whole place as the field."""

    place: str
    cells: dict[str, str]
    """Those that are not empty, by column."""
    warnings: list[Problem]

    def __getitem__(self, column: str) -> Field:
        return Field(Node(self.cells.get(column)), f"{self.place}: column {column}", self.warnings)

    @property
    def kind(self) -> tuple[tuple[str, str], ...]:
        """Equal for jobs that differ only in their names, times and dependencies."""
        return tuple([cell for cell in self.cells.items() if cell[0] not in _OWN_COLUMNS])

    def read_as_job(self, read: Callable[[Field], T]) -> T:
        """Any column that is not a field of a job is a resource. `after` is left to the caller."""
        cells = {column: Node(cell) for column, cell in self.cells.items() if column != "after"}
        job = {column: cells.pop(column) for column in _JOB_COLUMNS if column in cells}
        entry = Field(Node({**job, "resources": Node(cells)}), "", [])
        try:
            result = read(entry)
        except InvalidInput as error:
            is_stray = (error.problem.field or "").startswith("resources.")
            hint = " (a column that is not a field of a job is read as a resource)" if is_stray else ""
            self._place_of(error.problem).fail(error.problem.message + hint)
        for warning in entry.warnings:
            self._place_of(warning).warn(warning.message)
        return result

    def _place_of(self, problem: Problem) -> Field:
        column = (problem.field or "").partition("resources.")[2] or problem.field
        return self[column] if column and column != "resources" else Field(Node(None), self.place, self.warnings)


def read_trace(field: Field, folder: Path) -> Iterator[Row]:
    if not field:
        return
    try:
        text = decode((folder / field.text()).read_bytes())
    except OSError as error:
        field.fail(f"cannot read {field.text()}: {error.strerror}")
    except InvalidInput as error:
        field.fail(f"in {field.text()}, {error}")
    skipped, delimiter, header = _find_header(field, text)
    rows = csv.reader(io.StringIO(text.split("\n", skipped)[-1]), delimiter=delimiter, skipinitialspace=True)
    line = skipped + 1
    has_decimal_commas = delimiter != "," and _DECIMAL_COMMA_CELL.search(text) is not None
    try:
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and (cells[0].lower() != header[0] or _column_names(cells) != header):
                found = _row(field, header, cells, line)
                if has_decimal_commas:
                    _refuse_thousands_points(found, header, cells)
                yield found
            line = skipped + rows.line_num + 1
    except csv.Error as error:
        raise InvalidInput(str(error), field=f"{field.text()}: line {line}") from None


def _column_names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _find_header(field: Field, text: str) -> tuple[int, str, list[str]]:
    """How many title lines come before it, its delimiter, and its columns."""
    for skipped, line in enumerate(text.split("\n", 20)[:20]):
        for delimiter in ",;\t|":
            header = _column_names(next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), []))
            if set(_REQUIRED) <= set(header):
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    field.fail(f"{field.text()} has two columns called {repeated[0]}")
                return skipped, delimiter, header
    field.fail(f"{field.text()} needs a header with the columns {', '.join(_REQUIRED)}")


def _row(trace: Field, header: list[str], cells: list[str], line: int) -> Row:
    filled = {
        column: cell.replace(",", ".") if "," in cell and _has_decimal_comma(column, cell) else cell
        for column, cell in zip(header, cells, strict=False)
        if column and cell
    }
    place = f"{trace.text()}: line {line}" + (f": job {quoted(filled['name'])}" if "name" in filled else "")
    if missing := [column for column in header[len(cells) :] if column]:
        raise InvalidInput(f"the row has {len(cells)} cells, and ends before the column {missing[0]}", field=place)
    if any(cells[len(header) :]):
        raise InvalidInput(f"the row has {len(cells)} cells, but the header has {len(header)}", field=place)
    return Row(place, filled, trace.warnings)


def _refuse_thousands_points(row: Row, header: list[str], cells: list[str]) -> None:
    for column, cell in zip(header, cells, strict=False):
        if column and column not in _TEXT_COLUMNS and _THOUSANDS_POINT.fullmatch(cell):
            row[column].fail(f"{quoted(cell)} is ambiguous beside decimal commas; write no thousands separators")


def _has_decimal_comma(column: str, cell: str) -> bool:
    return column not in _TEXT_COLUMNS and _DECIMAL_COMMA.fullmatch(cell) is not None
