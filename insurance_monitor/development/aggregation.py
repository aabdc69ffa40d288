"""From a book's claims to monthly movements, and from those to triangles whose diagonals end on its as-of date."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np

from insurance_monitor.arrays import (
    Flags,
    Floats,
    Ints,
    day_number,
    days,
    increments,
    starts_of_runs,
    sum_by,
    tally,
)
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.development.triangle import Triangle
from insurance_monitor.development.valuations import ValuationCalendar
from insurance_monitor.periods import months_before, months_until


@dataclass(frozen=True)
class Movements:
    """One measure by accident month (rows) and by valuation date (columns).

    Attributes:
        reported: Each month's total today, as the data has it.
        cumulative: What patterns are fitted on, which is restated if handling has changed.
        valuations: The as-of date and the same day of every earlier month.
        known: Whether the cumulative value at each of them is known.
        step: Months between the dates on which the measure really moves. It divides 12.
        stale: Months from the last valuation of an irregular calendar to the as-of date.
        effect: Each month's ``reported`` over its restated total.
    """

    reported: Floats
    cumulative: Floats
    valuations: tuple[date, ...]
    known: Flags
    step: int
    stale: float = 0.0
    effect: Floats | float = 1.0

    @property
    def by_year(self) -> Floats:
        return sum_by(12, self.reported)

    @property
    def last(self) -> int:
        """The column on which diagonals end."""
        return max(len(self.valuations) - 1 - int(np.ceil(self.stale)), 0)

    def without(self, effect: Floats) -> Self:
        """Restated for something that has multiplied each cell by ``effect``."""
        today = effect[:, min(self.last + 1, len(effect) - 1)]
        return replace(self, cumulative=self.cumulative / effect, effect=self.effect * today)

    def until(self, month: int) -> Self:
        """The triangle as far as one of its columns."""
        then, kept = self.cumulative[: month + 1, : month + 1], slice(month + 1)
        return type(self)(then[:, -1], then, self.valuations[kept], self.known[kept], self.step)

    def triangle(self, step: int) -> Triangle:
        """Origins of ``step`` months. Ages are months from an origin's start to the valuation."""
        cumulative = np.where(self.known, sum_by(step, self.cumulative), np.nan)
        by_valuation = cumulative[:, self.last % step : self.last + 1 : step]
        size, first_year = by_valuation.shape[1], self.valuations[0].year
        values = np.full(by_valuation.shape, np.nan)
        for row in range(size):
            values[row, : size - row] = by_valuation[row, row:]
        youngest = months_until(self.valuations[self.last], first_year) - step * (size - 1)
        origins = tuple(_label(first_year, row * step, step) for row in range(len(values)))
        return Triangle(origins, tuple(youngest + step * column for column in range(size)), values)


def _label(first_year: int, months: int, step: int) -> str:
    year, month = first_year + months // 12, months % 12
    return f"{year}" if step == 12 else f"{year}-{month + 1:02}"


class Aggregator:
    """Totals a book's claims by accident month and valuation."""

    def __init__(self, calendar: Calendar) -> None:
        self.calendar, self.experience = calendar, calendar.experience
        book = self.experience
        self.valuations = tuple(months_before(book.as_of, back) for back in range(calendar.size)[::-1])
        self.columns = np.array([day_number(day) for day in self.valuations])
        self._column = np.searchsorted(self.columns, np.arange(calendar.edges[0], calendar.edges[-1]))
        self.accident_month = calendar.month_of(days(book.claims["accident_date"]))
        self.claim = book.positions["claim"].to_numpy().astype(np.intp)
        self.day, self.revised = days(book.positions["valuation_date"]), ~starts_of_runs(self.claim)
        self.reports, self._reports_from = self._reporting_calendar()
        self.positions = self.reports if book.final else self._valuation_calendar()

    def counts(self) -> Movements:
        return self._on_report(None)

    def amounts(self, values: Floats, origin: Ints | None = None) -> Movements:
        """``values`` are cumulative, row for row with the positions. ``origin`` replaces each claim's accident month."""
        book = self.experience
        if book.final:
            return self._on_report(book.at_latest(values))
        month, column = self._cells
        month = month if origin is None else origin.astype(np.int16)[self.claim]
        return self._total(
            month, column, increments(values, ~self.revised), self.positions, book.history_start
        )

    @cached_property
    def _cells(self) -> tuple[Ints, Ints]:
        """Each position's accident month and column."""
        return self.accident_month.astype(np.int16)[self.claim], self._column_of(self.day)

    def _column_of(self, day: Ints) -> Ints:
        return self._column.astype(np.int16).take(day - self.calendar.edges[0], mode="clip")

    def _on_report(self, weights: Floats | None) -> Movements:
        day = days(self.experience.claims["report_date"])
        return self._total(
            self.accident_month, self._column_of(day), weights, self.reports, self._reports_from
        )

    def _total(
        self, month: Ints, column: Ints, weights: Floats | None, valued: ValuationCalendar, start: date | None
    ) -> Movements:
        size = self.calendar.size
        cumulative = tally(month, column, weights, (size, size)).cumsum(axis=1)
        known = valued.known(size) & (self.columns >= day_number(start or date.min))
        stale = 0.0 if valued.times is None else size - 1 - float(valued.times[-1])
        filled = valued.fill(cumulative, known)
        return Movements(cumulative[:, -1], filled, self.valuations, known, valued.step, stale)

    def _reporting_calendar(self) -> tuple[ValuationCalendar, date | None]:
        """Once valuations begin, a claim counts from the first that shows it.

        Unless they are monthly, the true report dates from before then follow another pattern.
        """
        day, start = days(self.experience.claims["report_date"]), self.experience.history_start
        if start and start <= months_before(self.experience.as_of, 12):
            valued = self._calendar_of(day[day > day_number(start)], start)
            if valued.step > 1:
                return valued, start
        return self._calendar_of(day, None), None

    def _valuation_calendar(self) -> ValuationCalendar:
        """A first estimate may be dated on report in a book that is otherwise valued once a year."""
        start = self.experience.history_start
        first = self.day == self.day.min(initial=self.columns[-1])
        later = (self.revised | first | (not self.revised.any())) & (self.day > day_number(start or date.min))
        return self._calendar_of(self.day[later], start)

    def _calendar_of(self, day: Ints, start: date | None) -> ValuationCalendar:
        if not self.experience.dated:
            return ValuationCalendar(12)
        first = day_number(start) if start else None
        return ValuationCalendar.of(day, self.calendar.edges, self.columns, first)
