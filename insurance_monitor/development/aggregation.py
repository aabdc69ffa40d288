"""From a book's rows to monthly totals, and from those to triangles whose diagonals end on its as-of date."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints, day_number, days
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.experience import Experience
from insurance_monitor.periods import month_end

MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
# Valuations are called yearly or quarterly when this share of them falls in such months.
REGULAR_SHARE = 0.9


def months_until(day: date, first_year: int) -> float:
    """Months from the start of ``first_year`` to the end of ``day``."""
    return (day.year - first_year) * 12 + day.month - 1 + day.day / monthrange(day.year, day.month)[1]


def months_before(as_of: date, months: int) -> date:
    """The same day of an earlier month, keeping month ends at month ends."""
    end = month_end(as_of, -months)
    return end if as_of == month_end(as_of) else end.replace(day=min(as_of.day, end.day))


@dataclass(frozen=True)
class Movements:
    """One measure by accident month (rows) and by the month to each valuation date (columns).

    Attributes:
        valuations: The as-of date and the same day of every earlier month.
        known: Whether the cumulative value at each of them is known.
        step: Months between the dates on which the measure really moves: 1, 3 or 12.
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
    return {12: f"{year}", 3: f"{year}-Q{month // 3 + 1}", 1: f"{year}-{month + 1:02}"}[step]


def sum_by(step: int, monthly: Floats) -> Floats:
    return np.add.reduceat(monthly, np.arange(0, len(monthly), step), axis=0)


class Aggregator:
    """Totals a book's claims and predictions by month."""

    def __init__(self, experience: Experience) -> None:
        self.experience = experience
        first = date(experience.accident_years[0], 1, 1)
        self.size = int(np.ceil(months_until(experience.as_of, first.year)))
        self.valuations = tuple(months_before(experience.as_of, back) for back in range(self.size)[::-1])
        self._first_day = day_number(first)
        calendar = np.arange(self._first_day, day_number(experience.as_of) + 1)
        self._month = np.searchsorted([day_number(month_end(first, n)) for n in range(self.size)], calendar)
        self._valuation = np.searchsorted([day_number(day) for day in self.valuations], calendar)
        self._accident_month = self._look_up(self._month, days(experience.claims["accident_date"]))

    def counts(self) -> Movements:
        return self._on_report(None)

    def amounts(self, column: str, cap: float | None = None) -> Movements:
        book = self.experience
        if book.final:
            return self._on_report(book.latest[column].clip(upper_bound=cap).to_numpy())
        claim, day = book.positions["claim"].to_numpy(), days(book.positions["valuation_date"])
        amount = book.positions[column].fill_null(0.0).clip(upper_bound=cap).to_numpy()
        revised = np.diff(claim, prepend=-1) == 0
        change = np.where(revised, np.diff(amount, prepend=0.0), amount)
        start = book.history_start or date.min
        # A first estimate may be dated on report in a book that is otherwise valued once a year.
        step = self._rhythm(day[revised] if revised.any() else day[day > day_number(start)])
        total = self._total(self._accident_month[claim], day, change)
        return Movements(total, self.valuations, self._valued_since(start), step)

    def expected(self, rate: Floats) -> Floats:
        """Each accident month's total of a yearly ``rate`` per cover, earned evenly by day."""
        covers = self.experience.covers
        start, end = (days(covers[name]) - self._first_day for name in ("start_date", "end_date"))
        daily = rate * covers["exposure"].to_numpy() / (end - start + 1)
        size = len(self._month) + 1
        in_force = np.cumsum(np.bincount(start, daily, size) - np.bincount(end + 1, daily, size))
        monthly = np.bincount(self._month, in_force[:-1], self.size)
        return np.where(monthly > 1e-9 * monthly.max(), monthly, 0.0)  # rounding left after covers end

    def _on_report(self, weights: Floats | None) -> Movements:
        day = days(self.experience.claims["report_date"])
        total = self._total(self._accident_month, day, weights)
        # Once valuations begin, a claim counts from the first that shows it. If they are yearly or
        # quarterly, the true report dates from before then follow another pattern.
        start = self.experience.history_start
        if start and start <= months_before(self.experience.as_of, 12):
            step = self._rhythm(day[day > day_number(start)])
            if step > 1:
                return Movements(total, self.valuations, self._valued_since(start), step)
        return Movements(total, self.valuations, self._valued_since(date.min), self._rhythm(day))

    def _valued_since(self, start: date) -> Flags:
        return np.array([valuation >= start for valuation in self.valuations])

    def _total(self, accident_month: Ints, day: Ints, weights: Floats | None) -> Floats:
        cell = accident_month * self.size + self._look_up(self._valuation, day)
        return np.bincount(cell, weights, self.size**2).astype(float).reshape(self.size, self.size)

    def _look_up(self, table: Ints, day: Ints) -> Ints:
        return table.take(day - self._first_day, mode="clip")

    def _rhythm(self, day: Ints) -> int:
        if not self.experience.dated:
            return 12
        monthly = np.bincount(self._look_up(self._month, day), minlength=self.size)
        monthly[-1] = 0  # the latest extract may be cut at any time of year
        for step in (12, 3):
            if np.bincount(np.arange(self.size) % step, monthly).max() > REGULAR_SHARE * monthly.sum():
                return step
        return 1
