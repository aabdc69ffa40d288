"""The run of whole months, quarters or years that the drift checks look back over."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

import numpy as np
from numpy.typing import NDArray

from insurance_monitor.arrays import EPOCH, Ints
from insurance_monitor.experience import Experience
from insurance_monitor.periods import month_end

MONTHS_BACK = 60
MOST_PERIODS = 96


@dataclass(frozen=True)
class Grid:
    """Periods of ``months`` each. ``edges`` holds each one's first day, then the day after the last."""

    edges: Ints
    months: int

    @classmethod
    def of(cls, experience: Experience, reach: date | None = None) -> Self:
        """Five years or ten periods, whichever is more, and back to a year before ``reach`` if it can."""
        months, end = _valuation_cycle(experience)
        first = experience.covers["start_date"].first()
        available = _months_between(first, end) // months + 1 if isinstance(first, date) else 1
        wanted = max(MONTHS_BACK, 10 * months, _months_between(reach, end) + 13 if reach else 0) // months
        size = max(1, min(available, wanted, MOST_PERIODS))
        ends = [month_end(end, -months * back) for back in range(size, -1, -1)]
        return cls(np.array([(day - EPOCH).days + 1 for day in ends]), months)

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


def tally(row: Ints, column: Ints, weights: NDArray[np.float64] | None, shape: tuple[int, int]) -> np.ndarray:
    """A table of summed weights, the same on any number of threads."""
    cells = np.bincount(row * shape[1] + column, weights, minlength=shape[0] * shape[1])
    return cells.astype(np.float64, copy=False).reshape(shape)


def from_each(values: np.ndarray) -> np.ndarray:
    """Along the last axis, the total from each period to the end."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def divide(top: np.ndarray | float, bottom: np.ndarray | float, otherwise: float = 0.0) -> np.ndarray:
    """``top / bottom`` where the bottom is positive."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=out, where=np.greater(bottom, 0))


def _months_between(first: date, last: date) -> int:
    return (last.year - first.year) * 12 + last.month - first.month


def _valuation_cycle(experience: Experience) -> tuple[int, date]:
    """Months between valuations, and the last one's date: claims valued quarterly compare by quarter."""
    end = month_end(experience.as_of + timedelta(days=1), -1)
    if not experience.dated:
        return 12, end
    valued = experience.positions["valuation_date"]
    valued = valued.gather_every(len(valued) // 5_000 + 1)
    valued = valued.filter((valued > (experience.history_start or date.min)) & (valued < experience.as_of))
    if len(valued) >= 50:
        month = valued.dt.month().to_numpy()
        for months in (12, 6, 3):
            phases = np.bincount(month % months)
            if phases.max() >= 0.9 * len(month) and valued.n_unique() > 1:
                return months, month_end(end, -int((end.month - phases.argmax()) % months))
    return 1, end
