"""The run of whole months, quarters or years that the drift checks look back over."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import numpy as np
from numpy.typing import NDArray

from insurance_monitor.arrays import EPOCH, Floats, Ints, sum_by
from insurance_monitor.development import ActualExpected

MONTHS_BACK, MOST_PERIODS = 60, 96  # size caps


@dataclass(frozen=True)
class Grid:
    """Periods of ``months`` each, from the A/E table's month ``first``.

    ``edges`` holds each one's first day, then the day after the last.
    """

    edges: Ints
    months: int
    first: int

    @classmethod
    def of(cls, table: ActualExpected, reach: date | None = None) -> Self:
        """Five years or ten periods, whichever is more, and back to a year before ``reach`` if it can."""
        calendar, months, as_of = table.calendar, table.step, table.experience.as_of
        stop = int(calendar.now) // months
        begun = calendar.months(table.experience.covers["start_date"][0], as_of).start // months
        since = stop * months - calendar.months(reach, as_of).start + 12 if reach else 0
        size = max(min(stop - begun, max(MONTHS_BACK, 10 * months, since) // months, MOST_PERIODS), 0)
        return cls(
            calendar.edges[(stop - size) * months : stop * months + 1 : months],
            months,
            (stop - size) * months,
        )

    def by_period(self, monthly: Floats) -> Floats:
        """Totals along the last axis."""
        return sum_by(self.months, monthly[..., self.first : self.first + self.size * self.months], axis=-1)

    @property
    def size(self) -> int:
        return len(self.edges) - 1

    @property
    def per_year(self) -> int:
        return 12 // self.months

    @property
    def last_year(self) -> int:
        """The first period of the latest twelve months."""
        return max(self.size - self.per_year, 0)

    def index(self, day: NDArray[np.integer]) -> Ints:
        """Each day's period: −1 before the first and ``size`` after the last."""
        calendar = np.arange(self.edges[0] - 1, self.edges[-1] + 1)
        return (np.searchsorted(self.edges, calendar, side="right") - 1).take(day - calendar[0], mode="clip")

    def first_from(self, day: date) -> int:
        """The first period that starts on or after a day."""
        return min(int(np.searchsorted(self.edges, (day - EPOCH).days)), self.size)

    def start(self, period: int) -> date:
        return EPOCH + timedelta(days=int(self.edges[period]))

    def end(self, period: int) -> date:
        return self.start(period + 1) - timedelta(days=1)
