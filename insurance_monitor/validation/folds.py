"""Where the folds fall on the calendar, whatever the rows."""

from dataclasses import asdict, dataclass
from datetime import date
from numbers import Integral
from typing import Self

from insurance_monitor.errors import InputError, TooLittleDataError
from insurance_monitor.periods import DAY, month_end, prior_accident_year

FEWEST_FOLDS = 4  # a judgement
MOST_MONTHS = 1_200  # a size cap


@dataclass(frozen=True)
class Fold:
    """Both periods include their last day."""

    train_start: date
    train_end: date
    test_start: date
    test_end: date

    @property
    def train(self) -> tuple[date, date]:
        return self.train_start, self.train_end

    @property
    def test(self) -> tuple[date, date]:
        return self.test_start, self.test_end

    @property
    def cut_off(self) -> date:
        """The last day whose knowledge a model for the test period could have used."""
        return self.test_start - DAY


@dataclass(frozen=True)
class Schedule:
    """Training, a buffer that neither side uses, then a test. Training expands, or rolls with a ``window``."""

    min_train_months: int
    test_months: int
    step_months: int
    buffer_months: int
    window_months: int | None = None

    def __post_init__(self) -> None:
        for name, months in asdict(self).items():
            least = 0 if name == "buffer_months" else 1
            whole = isinstance(months, Integral)
            if months is not None and not (whole and least <= months <= MOST_MONTHS):
                raise InputError(f"{name} is {months!r}. Give a whole number from {least} to {MOST_MONTHS}.")
        if self.window_months and self.window_months < self.min_train_months:
            raise InputError(
                f"window_months is {self.window_months}, under min_train_months ({self.min_train_months}). "
                "Lengthen the window or lower the minimum."
            )

    def in_whole_years(self) -> Self:
        return type(self)(**{name: n and -(-n // 12) * 12 for name, n in asdict(self).items()})

    def folds(self, first: date, last: date) -> list[Fold]:
        """From the start of ``first``'s month, every fold whose test has ended by ``last``."""
        folds, trained = [], self.min_train_months
        while (end := month_end(first, trained + self.buffer_months + self.test_months - 1)) <= last:
            dropped = max(trained - self.window_months, 0) if self.window_months else 0
            train = month_end(first, dropped - 1) + DAY, month_end(first, trained - 1)
            folds.append(Fold(*train, month_end(first, trained + self.buffer_months - 1) + DAY, end))
            trained += self.step_months
        if not folds:
            raise TooLittleDataError(
                f"One fold takes {self.min_train_months} months of training, {self.buffer_months} of buffer and "
                f"{self.test_months} of test, which runs to {end}, but the usable data ends on {last}. "
                "Give more history or a shorter buffer."
            )
        return folds


def last_developed_year(as_of: date, months: int) -> int:
    """The latest year that had been over for that many months on ``as_of``."""
    return prior_accident_year(month_end(as_of + DAY, -months - 1))


def years_left_out(developed: int, latest: int, months: int) -> list[str]:
    if developed >= latest:
        return []
    years = ", ".join(map(str, range(developed + 1, latest + 1)))
    return [f"Left out as incomplete or developed for under {months} months: {years}."]


def few_folds(count: int) -> list[str]:
    if count >= FEWEST_FOLDS:
        return []
    folds = "is only 1 fold" if count == 1 else f"are only {count} folds"
    return [f"There {folds}. Under {FEWEST_FOLDS}, one odd period can decide the result."]
