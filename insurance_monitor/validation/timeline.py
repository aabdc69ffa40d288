"""The dates of a polars or pandas frame, counted by day so that no question about them rescans the rows."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.config.section import suggest
from insurance_monitor.errors import InputError, TooLittleDataError

Frame = Any  # polars or pandas, which is not imported
FIRST_YEAR, LAST_YEAR = 1900, 2200  # a judgement: dates beyond these are placeholders


def column_of(frame: Frame, name: str) -> pl.Series:
    names = list(frame.columns)
    if name not in names:
        raise InputError(f"There is no column '{name}'. {suggest(name, [str(each) for each in names])}")
    values = frame[name]
    return values if isinstance(values, pl.Series) else pl.Series(name, pl.from_pandas(values))


def dates_of(frame: Frame, name: str) -> pl.Series:
    """Dates, timestamps (by their own zone's day), ISO text, or years (as 1 January)."""
    values = column_of(frame, name)
    if values.dtype in (pl.Date, pl.Datetime):
        return values.dt.date()
    text = (values.fill_nan(None) if values.dtype.is_float() else values).cast(pl.String).str.strip_chars()
    full = text.str.replace(r"^(\d{4})(\.0)?$", "${1}-01-01").str.extract(r"^(\d{4}-\d\d-\d\d)(?:$|[T ])")
    dates = full.str.to_date("%Y-%m-%d", strict=False)
    if len(unread := text.filter(dates.is_null() & (text != ""))):
        raise InputError(f"'{name}' holds {unread[0]!r}. Give dates, timestamps, years or YYYY-MM-DD text.")
    return dates


@dataclass(frozen=True, eq=False)
class Timeline:
    """``offsets`` is each row's day counted from ``first``, or −1 where it has no date."""

    first: date
    offsets: NDArray[np.int32]

    @classmethod
    def of(cls, frame: Frame, name: str) -> Self:
        dates = dates_of(frame, name)
        first, last = dates.min(), dates.max()
        if not (isinstance(first, date) and isinstance(last, date)):
            raise TooLittleDataError(f"'{name}' holds no dates to split on.")
        if first.year <= FIRST_YEAR or last.year >= LAST_YEAR:
            raise InputError(f"'{name}' runs from {first} to {last}. Make placeholder dates null.")
        days = dates.to_physical()
        return cls(first, (days - days.min()).fill_null(-1).to_numpy())

    @cached_property
    def _rows_by_day(self) -> NDArray[np.int64]:
        return np.bincount(self.offsets + 1)[1:]

    @property
    def last(self) -> date:
        return self.first + timedelta(days=len(self._rows_by_day) - 1)

    @property
    def undated(self) -> int:
        return len(self.offsets) - int(self._rows_by_day.sum())

    @cached_property
    def yearly(self) -> bool:
        """Whether the dates only stand for years: all fall on one day of the year."""
        days = (self.first + timedelta(days=int(day)) for day in np.flatnonzero(self._rows_by_day))
        return all((day.month, day.day) == (self.first.month, self.first.day) for day in days)

    def rows(self, first: date, last: date) -> NDArray[np.int64]:
        start, stop = self._span(first, last)
        return np.flatnonzero((self.offsets >= start) & (self.offsets < stop))

    def extent(self, first: date, last: date) -> tuple[int, date | None, date | None]:
        """The number of rows between two dates, with the earliest and latest of their own."""
        start, stop = self._span(first, last)
        counts = self._rows_by_day[start:stop]
        if not len(days := np.flatnonzero(counts)):
            return 0, None, None
        earliest, latest = (self.first + timedelta(days=start + int(day)) for day in days[[0, -1]])
        return int(counts.sum()), earliest, latest

    def _span(self, first: date, last: date) -> tuple[int, int]:
        return max((first - self.first).days, 0), max((last - self.first).days + 1, 0)
