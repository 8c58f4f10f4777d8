"""Laying out a table: for a pipe one line a row, and for a terminal within its width."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

_GAP = "  "
_NARROWEST = 4
_ROOM_FOR_PROSE = 36


def lay_out(rows: Sequence[Sequence[str]], *, numbers: int = 0, width: int | None = None) -> Iterator[str]:
    """Nothing is cut off: cells wrap, and a long last column that has too little room goes under its row."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    if width is None or _total(widths) <= width:
        yield from (_line(row, widths, numbers) for row in rows)
        return
    goes_under = len(widths) > 2 and not numbers and widths[-1] > _ROOM_FOR_PROSE > width - _total([*widths[:-1], 0])
    widths = _narrowed(widths[:-1] if goes_under else widths, width)
    indent = " " * min(widths[0] + len(_GAP), width // 4)
    for row in rows:
        cells = (textwrap.wrap(cell, room) or [""] for cell, room in zip(row, widths, strict=False))
        yield from (_line(line, widths, numbers) for line in zip_longest(*cells, fillvalue=""))
        if goes_under:
            yield from textwrap.wrap(row[-1], width, initial_indent=indent, subsequent_indent=indent)


def _narrowed(widths: list[int], width: int) -> list[int]:
    widths = [min(max(each, 1), width) for each in widths]
    while _total(widths) > width and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] -= 1
    return widths


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _line(cells: Sequence[str], widths: Sequence[int], numbers: int) -> str:
    pads = [str.ljust] * (len(widths) - numbers) + [str.rjust] * numbers
    return _GAP.join(pad(cell, width) for pad, cell, width in zip(pads, cells, widths, strict=True)).rstrip()
