"""A book's valuation calendar, and what its claims stood at between irregular valuations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import maximum_filter1d

from insurance_monitor.arrays import Flags, Floats, Ints, divide, tally

# A judgement: a valuation calendar is regular when this share of valuations keeps to it.
REGULAR_SHARE = 0.9
# Judgements: a day with half its month's movements, and at least this many, is a valuation of the whole book.
# A month with under this share of a nearby valuation's movements was not valued.
FEWEST_MOVEMENTS, UNVALUED_SHARE = 10, 0.02
GAPS = (1.5, 4.5, 8.5)  # derived: these part monthly, quarterly, half-yearly and yearly valuations
PASSES = 30  # a size cap


@dataclass(frozen=True)
class ValuationCalendar:
    """Valuations every ``step`` months, or at irregular ``times``, counted in the triangle's monthly columns."""

    step: int = 1
    times: Floats | None = None

    @classmethod
    def of(cls, day: Ints, edges: Ints, columns: Ints, start: int | None) -> Self:
        """From the ``day`` of each movement.

        Args:
            edges: The first day of each month, and the day after the last.
            columns: The day on which each column ends.
            start: The day of a first valuation, if earlier ones are lost.
        """
        daily = np.bincount((day - edges[0]).clip(0), minlength=edges[-1] - edges[0])[: edges[-1] - edges[0]]
        firsts, month = edges[:-1] - edges[0], np.arange(len(columns))
        monthly, busiest = np.add.reduceat(daily, firsts), np.maximum.reduceat(daily, firsts)
        whole_book = monthly * ((2 * busiest > monthly) & (busiest >= FEWEST_MOVEMENTS))
        valued = monthly >= UNVALUED_SHARE * maximum_filter1d(whole_book, 25, mode="constant")
        valued &= monthly.cumsum() > 0
        step, phase = _regular_step(monthly)
        latest = edges[0] + np.maximum.reduceat(np.arange(len(daily)) * (daily > 0), firsts)
        latest = np.where(monthly > 0, latest, edges[1:] - 1)
        if start is not None:
            valued &= (latest > start) & (edges[:-1] > start)
            first = max(int(np.searchsorted(edges, start, side="right")) - 1, 0)
            valued[first:][:1], latest[first:][:1] = True, start
        # A new book's first valuations are thin beside later ones, so only earlier ones show that one was missed.
        held = monthly >= UNVALUED_SHARE * maximum_filter1d(whole_book, 13, mode="constant", origin=6)
        if not whole_book.any() or np.where(month % step == phase, held, ~valued)[valued.argmax() :].all():
            return cls(step)
        return cls(1, np.interp(latest[valued], [columns[0] - 31, *columns], [-1, *month]))

    def known(self, columns: int) -> Flags:
        """Nothing is known of the columns after an irregular calendar's last valuation."""
        return np.arange(columns) <= (columns if self.times is None else self.times[-1])

    def spacing(self, columns: int) -> Ints:
        """For each column, a band of the gap between the valuations around it. Only like gaps show claims alike."""
        if self.times is None:
            return np.zeros(columns, np.intp)
        gaps = np.diff(self.times, prepend=-1)[
            np.searchsorted(self.times, np.arange(columns)).clip(max=len(self.times) - 1)
        ]
        return np.searchsorted(GAPS, gaps)

    def fill(self, cumulative: Floats, known: Flags) -> Floats:
        """Shares each movement between two valuations among the months between them.

        The shares follow the book's own movement by age, which is found by turns with them. This is the
        EM algorithm (Dempster, Laird and Rubin, 1977) for the chain ladder on grouped increments.
        """
        if self.times is None or not known.any():
            return cumulative
        size, times = len(cumulative), np.append(-1, self.times)
        origin, column = np.arange(size)[:, None], np.arange(size)
        seen = np.column_stack([np.zeros(size), cumulative[:, np.ceil(self.times).astype(int).clip(0)]])
        after = np.searchsorted(times, column).clip(1, len(times) - 1)
        linked = (known & np.append(True, known[:-1])) & (column >= origin)
        age, pace = (column - origin)[linked], np.ones(size)
        rows, ages = np.broadcast_to(origin, linked.shape)[linked], np.arange(-1, size)
        volume = np.ones(size)
        for _ in range(PASSES):
            clock = np.append(0, np.cumsum(pace))
            earlier, now, later = (
                np.interp(each - origin, ages, clock) for each in (times[after - 1], column, times[after])
            )
            part = divide(now - earlier, later - earlier).clip(0, 1)
            filled = seen[:, after - 1] + part * (seen[:, after] - seen[:, after - 1])
            moved = tally(rows, age, np.abs(np.diff(filled, prepend=0))[linked], (size, size))
            volume = divide(moved.sum(axis=1), np.bincount(rows, pace[age], size))
            pace = divide(moved.sum(axis=0), np.bincount(age, volume[rows], size))
            pace += 1e-9 * (pace.max() or 1)
        return filled


def _regular_step(monthly: Ints) -> tuple[int, int]:
    """The most months apart that nearly all movements are, and the first such month."""
    whole = monthly[:-1]  # the latest extract may be cut at any time of year
    for step in (12, 6, 4, 3):
        by_phase = np.bincount(np.arange(len(whole)) % step, whole, step)
        if by_phase.max() > REGULAR_SHARE * whole.sum():
            return step, int(by_phase.argmax())
    return 1, 0
