"""From a book's claims to monthly movements, and from those to triangles whose diagonals end on its as-of date."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints, day_number, days, sum_by, tally
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.periods import months_before, months_until

# A judgement: a valuation calendar is regular when this share of valuations keeps to it.
REGULAR_SHARE = 0.9


@dataclass(frozen=True)
class Movements:
    """One measure by accident month (rows) and by the month to each valuation date (columns).

    Attributes:
        valuations: The as-of date and the same day of every earlier month.
        known: Whether the cumulative value at each of them is known.
        step: Months between the dates on which the measure really moves. It divides 12.
    """

    increments: Floats
    valuations: tuple[date, ...]
    known: Flags
    step: int

    @property
    def by_year(self) -> Floats:
        return sum_by(12, self.increments.sum(axis=1))

    def triangle(self, step: int) -> Triangle:
        """Origins of ``step`` months. Ages are months from an origin's start to the valuation."""
        cumulative = np.where(self.known, sum_by(step, self.increments).cumsum(axis=1), np.nan)
        newest = (len(self.valuations) - 1) % step
        by_valuation = cumulative[:, newest::step]
        size, first_year = len(by_valuation), self.valuations[0].year
        values = np.full((size, size), np.nan)
        for row in range(size):
            values[row, : size - row] = by_valuation[row, row:]
        youngest = months_until(self.valuations[-1], first_year) - step * (size - 1)
        origins = tuple(_label(first_year, row * step, step) for row in range(size))
        return Triangle(origins, tuple(youngest + step * column for column in range(size)), values)


def _label(first_year: int, months: int, step: int) -> str:
    year, month = first_year + months // 12, months % 12
    return f"{year}" if step == 12 else f"{year}-{month + 1:02}"


class Aggregator:
    """Totals a book's claims by accident month and valuation."""

    def __init__(self, calendar: Calendar) -> None:
        self.calendar, self.experience = calendar, calendar.experience
        as_of = self.experience.as_of
        self.valuations = tuple(months_before(as_of, back) for back in range(calendar.size)[::-1])
        every_day = np.arange(calendar.edges[0], calendar.edges[-1])
        self._valuation = np.searchsorted([day_number(day) for day in self.valuations], every_day)
        self._accident_month = calendar.month_of(days(self.experience.claims["accident_date"]))

    def counts(self) -> Movements:
        return self._on_report(None)

    def amounts(self, values: Floats) -> Movements:
        """``values`` are cumulative, row for row with the book's positions."""
        book = self.experience
        claim, day = book.positions["claim"].to_numpy(), days(book.positions["valuation_date"])
        if book.final:
            return self._on_report(book.at_latest(values))
        revised = np.diff(claim, prepend=-1) == 0
        change = np.where(revised, np.diff(values, prepend=0.0), values)
        start = book.history_start or date.min
        # A first estimate may be dated on report in a book that is otherwise valued once a year.
        step = self._valuation_step(day[revised] if revised.any() else day[day > day_number(start)])
        total = self._total(self._accident_month[claim], day, change)
        return Movements(total, self.valuations, self._valued_since(start), step)

    def _on_report(self, weights: Floats | None) -> Movements:
        day = days(self.experience.claims["report_date"])
        total = self._total(self._accident_month, day, weights)
        # Once valuations begin, a claim counts from the first that shows it. If they are yearly or
        # quarterly, the true report dates from before then follow another pattern.
        start = self.experience.history_start
        if start and start <= months_before(self.experience.as_of, 12):
            step = self._valuation_step(day[day > day_number(start)])
            if step > 1:
                return Movements(total, self.valuations, self._valued_since(start), step)
        return Movements(total, self.valuations, self._valued_since(date.min), self._valuation_step(day))

    def _valued_since(self, start: date) -> Flags:
        return np.array([valuation >= start for valuation in self.valuations])

    def _total(self, accident_month: Ints, day: Ints, weights: Floats | None) -> Floats:
        valuation = self._valuation.take(day - self.calendar.edges[0], mode="clip")
        return tally(accident_month, valuation, weights, (self.calendar.size,) * 2)

    def _valuation_step(self, day: Ints) -> int:
        """The valuation calendar: the most months apart that nearly all of these days are."""
        if not self.experience.dated:
            return 12
        monthly = np.bincount(self.calendar.month_of(day), minlength=self.calendar.size)
        monthly[-1] = 0  # the latest extract may be cut at any time of year
        for step in (12, 6, 4, 3):
            if np.bincount(np.arange(len(monthly)) % step, monthly).max() > REGULAR_SHARE * monthly.sum():
                return step
        return 1
