"""Use between any moments: whole months, days and hours from the totals, and the rest from entries and open rows."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Exists, F, OuterRef, Q

from apps.billing import posting, records
from apps.billing.models import Books, Entry
from apps.billing.records import Account, Figures, Record, Sheet
from apps.jobs.selectors import MAX_ID
from fairturn.domain.periods import Grain
from fairturn.domain.windows import Window

_MOST_RANGES = 20


@dataclass(frozen=True, slots=True)
class _Piece:
    window: Window
    grain: Grain | None
    """None for a part of an hour, which has no totals."""
    sheet: Sheet
    """The one that it is added to."""


class Reading:
    """All accounts' figures between each edge and the next. No edge is later than `now`.

    It takes no lock. Each entry and total says which step wrote it, so a row that is posted meanwhile counts once.
    """

    def __init__(self, books: Books, edges: Iterable[datetime], now: datetime) -> None:
        self._edges = sorted(set(edges))
        self._stretches = [_Piece(Window(*pair), None, {}) for pair in itertools.pairwise(self._edges)]
        if self._stretches:
            pieces = [piece for stretch in self._stretches for piece in _cut(stretch, now)]
            step = max(books.step, self._add_totals(pieces))
            self._add_what_totals_leave_out(pieces, step)
            self._add_rows_after(books, step)

    def within(self, window: Window) -> Iterator[tuple[Account, Figures]]:
        """An account may come more than once. Both ends of the window are edges."""
        first, last = (bisect.bisect_left(self._edges, moment) for moment in (window.start, window.end))
        return itertools.chain.from_iterable(stretch.sheet.items() for stretch in self._stretches[first:last])

    def _add_totals(self, pieces: Sequence[_Piece]) -> int:
        """Gives the last step that is in them. They are of one moment, since one query reads them."""
        sheets = {(piece.grain, piece.window.start): piece.sheet for piece in pieces if piece.grain}
        step = 0
        for row in posting.totals_of(sheets):
            sheet, found = sheets[Grain(row.grain), row.start], records.from_lines(row.lines)
            step = max(step, row.step)
            if not sheet:
                sheet.update(found)
                continue
            for account, figures in found.items():
                records.enter(sheet, account, figures)
        return step

    def _add_what_totals_leave_out(self, pieces: Sequence[_Piece], step: int) -> None:
        # With `step + 0` the index by step is of no use, so the narrower one by time is taken.
        entries = Entry.objects.alias(posted=F("step") + 0).filter(posted__lte=step)
        if parts := [piece for piece in pieces if piece.grain is None]:
            short = entries.filter(_overlapping(parts, lasting=records.LONG), is_long=False)
            _spread(records.of_entries(short), parts)
        if hours := [piece for piece in pieces if piece.grain in (None, Grain.HOUR)]:
            _spread(records.of_entries(entries.filter(_overlapping(hours), is_long=True)), hours)

    def _add_rows_after(self, books: Books, step: int) -> None:
        """Allocation rows first: one that is posted before they are read is then found as an entry."""
        overlap = Q(Q(until=None) | Q(until__gte=self._edges[0]), since__lt=self._edges[-1])
        counted = Exists(Entry.objects.filter(pk=OuterRef("pk"), step__lte=step))
        seen = _spread(records.of_allocations(posting.unposted(books).filter(overlap, ~counted)), self._stretches)
        posted = records.of_entries(Entry.objects.filter(step__range=(step + 1, MAX_ID)))
        _spread((record for record in posted if record.id not in seen), self._stretches)


def joined(windows: Iterable[Window]) -> list[Window]:
    """Those that follow one another without a gap become one."""
    found: list[Window] = []
    for each in windows:
        found.append(Window(found.pop().start if found and found[-1].end == each.start else each.start, each.end))
    return found


def _cut(stretch: _Piece, now: datetime) -> Iterator[_Piece]:
    """Into the fewest pieces. Nothing that is posted lies ahead, so the totals of this month are those until now."""
    start, end = stretch.window.start, stretch.window.end
    while start < end:
        whole = (grain for grain in Grain if grain.start(start) == start and (end >= now or grain.end(start) <= end))
        grain = next(whole, None)
        window = Window(start, min(end, (grain or Grain.HOUR).end(start)))
        yield _Piece(window, grain, stretch.sheet)
        start = window.end


def _overlapping(pieces: Sequence[_Piece], lasting: timedelta | None = None) -> Q:
    """All the entries that do, and perhaps more. `lasting` is the longest that one can be."""
    ranges = joined(piece.window for piece in pieces)
    wanted = Q()
    for each in ranges if len(ranges) <= _MOST_RANGES else [Window(ranges[0].start, ranges[-1].end)]:
        recent = Q(since__gte=each.start - lasting) if lasting else Q()
        wanted |= Q(recent, since__lt=each.end, until__gte=each.start)
    return wanted


def _spread(found: Iterable[Record], pieces: Sequence[_Piece]) -> set[int]:
    """Adds each record to the pieces that it overlaps, which are in order. Gives their ids."""
    ends, ids = [piece.window.end for piece in pieces], set()
    for record in found:
        ids.add(record.id)
        for index in range(bisect.bisect_right(ends, record.since), len(pieces)):
            if record.until and record.until < pieces[index].window.start:
                break
            record.add_to(pieces[index].sheet, pieces[index].window)
    return ids
