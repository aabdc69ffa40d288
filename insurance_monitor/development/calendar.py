"""A book's accident months, and the one way in which covers earn over them."""

from datetime import date, timedelta
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import (
    BLOCK,
    EPOCH,
    Floats,
    Ints,
    blocks,
    day_number,
    days,
    divide,
    systematic_sample,
)
from insurance_monitor.experience import Experience
from insurance_monitor.periods import month_end, months_until

MOST_COVERS = 1_500_000  # a size cap: a larger book is shared among segments by a sample


class Calendar:
    """Months count from 1 January of the first accident year. The last ends on the as-of date.

    Attributes:
        now: The as-of date, in months.
        edges: Each month's first day, then the day after the as-of date, in days since 1970.
        counted: Whether each day earns, as all do but those that the book leaves out.
    """

    def __init__(self, experience: Experience) -> None:
        self.experience, self.first_year = experience, experience.accident_years[0]
        self.now = months_until(experience.as_of, self.first_year)
        self.size = int(np.ceil(self.now))
        ends = [
            min(month_end(date(self.first_year, 1, 1), n), experience.as_of) for n in range(-1, self.size)
        ]
        self.edges = np.array([day_number(end) + 1 for end in ends])
        day, self.counted = np.arange(*self.edges[[0, -1]]), np.ones(self.edges[-1] - self.edges[0], bool)
        for spell in experience.left_out:
            self.counted &= (day < day_number(spell.first)) | (day >= day_number(spell.before))

    def month_of(self, day: Ints) -> Ints:
        by_day = np.repeat(np.arange(self.size), np.diff(self.edges))
        return by_day.take(day - self.edges[0], mode="clip")

    def start(self, month: int) -> date:
        return EPOCH + timedelta(days=int(self.edges[month]))

    def months(self, first: date, last: date) -> slice:
        """Those from the one that holds ``first`` to the one that holds ``last``."""
        start, stop = (max(int(np.ceil(months_until(day, self.first_year))), 0) for day in (first, last))
        return slice(max(start - 1, 0), stop)

    def earned(self, rate: Floats | float) -> Floats:
        """Each month's total of a yearly ``rate`` on every cover, earned evenly by day."""
        return self._by_month(self.earned_by_day(rate)[None])[0]

    def earned_by_day(self, rate: Floats | float) -> Floats:
        """The same for each day, whether or not it is counted."""
        moves, rates = np.zeros(len(self.counted) + 1), np.broadcast_to(rate, self.experience.covers.height)
        for at in blocks(len(rates)):
            enters, leaves, daily = self._spans(at)
            moves += _moves(enters, leaves, daily * rates[at], len(moves))
        return _in_force(moves)

    def earned_shares(self, rate: Floats | float, segment: Ints, segments: int) -> Floats:
        """Each segment's share of that total, shaped (segments, months)."""
        rows, enters, leaves, daily = self._sample
        span, rates = len(self.counted) + 1, np.broadcast_to(rate, len(segment))
        moves = np.zeros(segments * span)
        for at in blocks(len(rows), max(BLOCK, 2 * len(moves))):
            offset = np.multiply(segment[rows[at]], span, dtype=np.intp)
            moves += _moves(offset + enters[at], offset + leaves[at], daily[at] * rates[rows[at]], len(moves))
        totals = self._by_month(_in_force(moves.reshape(segments, span)))
        return divide(totals, totals.sum(axis=0))

    def weighted_exposure(self, weights: Floats, covers: Ints | slice = slice(None)) -> Floats:
        """Each cover's exposure, with the part that it earns in each month times that month's weight."""
        enters, leaves, daily = self._spans(covers)
        running = np.append(0, np.cumsum(np.repeat(weights, np.diff(self.edges)) * self.counted))
        return daily * (running[leaves] - running[enters])

    def _spans(self, rows: Ints | slice) -> tuple[Ints, Ints, Floats]:
        """The day of the calendar on which each cover starts, the day after it ends, and its exposure a day."""
        (start, end, exposure), first = self._covers, int(self.edges[0])
        enters, leaves = (
            np.subtract(start[rows], first, dtype=np.intp),
            np.add(end[rows], 1 - first, dtype=np.intp),
        )
        return enters, leaves, exposure[rows] / (leaves - enters)

    @cached_property
    def _covers(self) -> tuple[Ints, Ints, Floats]:
        covers = self.experience.covers
        return days(covers["start_date"]), days(covers["end_date"]), covers["exposure"].to_numpy()

    @cached_property
    def _sample(self) -> tuple[Ints, Ints, Ints, Floats]:
        """Drawn in proportion to expected claims, which leaves their totals all but exact."""
        rows, weights = systematic_sample(self._covers[2] * self.experience.claim_rate, MOST_COVERS)
        enters, leaves, daily = self._spans(rows)
        return rows, enters.astype(np.int32), leaves.astype(np.int32), daily * weights

    def _by_month(self, by_day: Floats) -> Floats:
        return np.add.reduceat(by_day * self.counted, self.edges[:-1] - self.edges[0], axis=1)


def _moves(enters: Ints, leaves: Ints, daily: Floats, size: int) -> Floats:
    return np.subtract(np.bincount(enters, daily, size), np.bincount(leaves, daily, size), dtype=np.float64)


def _in_force(moves: Floats) -> Floats:
    in_force = moves[..., :-1].cumsum(axis=-1)
    return np.where(in_force > 1e-9 * in_force.max(), in_force, 0.0)  # rounding is left after covers end
