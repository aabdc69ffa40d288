"""Time splits of a polars or pandas frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.config.book import Line
from insurance_monitor.errors import InputError, TooLittleDataError
from insurance_monitor.periods import month_end
from insurance_monitor.validation.buffers import ShareDeveloped, buffer_advice, default_buffer, line_defaults
from insurance_monitor.validation.folds import Fold, Schedule, few_folds, last_developed_year, years_left_out
from insurance_monitor.validation.timeline import Frame, Timeline


@dataclass(frozen=True, repr=False)
class Splits:
    """Folds over the rows of one frame. Pass it as ``cv`` to scikit-learn, with the rows in the same order."""

    folds: list[Fold]
    timeline: Timeline
    cautions: list[str]

    @classmethod
    def of(cls, frame: Frame, date_column: str, folds: Iterable[Fold]) -> Self:
        """Folds of your own, taken as they are: :func:`check_folds` says whether they leak."""
        return cls(list(folds), Timeline.of(frame, date_column), [])

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """The row numbers to train and test on, fold by fold."""
        if X is not None:
            self.require_same_rows(X)
        return ((self.timeline.rows(*fold.train), self.timeline.rows(*fold.test)) for fold in self.folds)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.folds)

    def require_same_rows(self, rows: Any) -> None:
        given, split = rows.shape[0] if hasattr(rows, "shape") else len(rows), len(self.timeline.offsets)
        if given != split:
            raise InputError(
                f"The splits are of {split:,} rows, not {given:,}. Split the rows that you model."
            )

    def summary(self) -> pl.DataFrame:
        """Each fold's rows and their first and last dates. ``gap_days`` runs from training's last to the test's first."""
        fields = {"rows": pl.Int64, "start": pl.Date, "end": pl.Date}
        schema = {f"{side}_{name}": kind for side in ("train", "test") for name, kind in fields.items()}
        rows = [
            (*self.timeline.extent(*fold.train), *self.timeline.extent(*fold.test)) for fold in self.folds
        ]
        table = pl.DataFrame(rows, schema, orient="row").with_row_index("fold", 1)
        return table.with_columns(gap_days=(pl.col("test_start") - pl.col("train_end")).dt.total_days())

    def __repr__(self) -> str:
        return "\n".join(
            [f"Splits of {len(self.timeline.offsets):,} rows into {len(self.folds)} folds", *self.cautions]
        )


def walk_forward(
    frame: Frame,
    date_column: str,
    *,
    line: Line = "other",
    min_train_months: int | None = None,
    test_months: int = 3,
    step_months: int | None = None,
    buffer_months: int | None = None,
    window_months: int | None = None,
    share_developed: ShareDeveloped | None = None,
) -> Splits:
    """Train on all months so far, or the last ``window_months``; skip a buffer; test; step on.

    The line sets the buffer and the least training unless they are given, and the step is one test long.
    With ``share_developed``, such as ``develop_book(book).share_developed``, the line's buffer is lengthened
    until claims have developed, and a caution judges the buffer.

    >>> days = pl.DataFrame({"day": pl.date_range(date(2019, 1, 1), date(2023, 12, 31), eager=True)})
    >>> walk_forward(days, "day", line="motor_damage")
    Splits of 1,826 rows into 14 folds
    """
    timeline, defaults, cautions = Timeline.of(frame, date_column), line_defaults(line), []
    schedule = Schedule(
        (window_months or defaults.min_train_months) if min_train_months is None else min_train_months,
        test_months,
        test_months if step_months is None else step_months,
        default_buffer(defaults.buffer_months, share_developed) if buffer_months is None else buffer_months,
        window_months,
    )
    if timeline.yearly and schedule != schedule.in_whole_years():
        schedule = schedule.in_whole_years()
        cautions.append("The dates give only years, so each period is rounded up to whole years.")
    if share_developed:
        cautions.append(buffer_advice(schedule.buffer_months, share_developed))
    first = date(timeline.first.year, 1, 1) if timeline.yearly else timeline.first
    return _with_rows(timeline, schedule.folds(first, _last_day(timeline)), cautions)


def accident_year_splits(
    frame: Frame,
    date_column: str,
    *,
    as_of: date | None = None,
    line: Line = "other",
    min_development_months: int | None = None,
    min_train_years: int | None = None,
    buffer_years: int = 0,
) -> Splits:
    """Test each developed accident year on the years before it.

    A year is developed once ``min_development_months``, by default the line's buffer, have passed between
    its end and ``as_of``, by default the end of the data. Later years are on neither side.
    """
    timeline, defaults = Timeline.of(frame, date_column), line_defaults(line)
    months = defaults.buffer_months if min_development_months is None else min_development_months
    if months < 0:
        raise InputError(f"min_development_months is {months}. Give zero or more.")
    training = defaults.min_train_months if min_train_years is None else 12 * min_train_years
    developed = min(last_developed_year(as_of or _last_day(timeline), months), timeline.last.year)
    return _by_year(timeline, Schedule(training, 12, 12, 12 * buffer_years), developed, months)


def policy_year_splits(
    frame: Frame,
    date_column: str,
    *,
    line: Line = "other",
    min_train_years: int | None = None,
    test_years: int = 1,
    step_years: int = 1,
    buffer_years: int = 0,
    window_years: int | None = None,
) -> Splits:
    """Test each whole year of inception dates on the years before it, or the last ``window_years``."""
    timeline, window = Timeline.of(frame, date_column), window_years and 12 * window_years
    training = (
        (window or line_defaults(line).min_train_months) if min_train_years is None else 12 * min_train_years
    )
    schedule = Schedule(training, 12 * test_years, 12 * step_years, 12 * buffer_years, window)
    return _by_year(timeline, schedule, last_developed_year(_last_day(timeline), 0), 0)


def _last_day(timeline: Timeline) -> date:
    """The end of the last month, or year, that has a row."""
    return date(timeline.last.year, 12, 31) if timeline.yearly else month_end(timeline.last)


def _by_year(timeline: Timeline, schedule: Schedule, last_year: int, development_months: int) -> Splits:
    folds = schedule.folds(date(timeline.first.year, 1, 1), date(last_year, 12, 31))
    return _with_rows(timeline, folds, years_left_out(last_year, timeline.last.year, development_months))


def _with_rows(timeline: Timeline, folds: list[Fold], cautions: list[str]) -> Splits:
    """An empty side would only fail later, inside the model."""
    kept = [fold for fold in folds if timeline.extent(*fold.train)[0] and timeline.extent(*fold.test)[0]]
    if not kept:
        raise TooLittleDataError("No fold has rows on both sides. Give longer periods.")
    if len(kept) < len(folds):
        cautions = [*cautions, f"Folds left out for having no rows on one side: {len(folds) - len(kept)}."]
    if timeline.undated:
        cautions = [*cautions, f"Rows that have no date and are in no fold: {timeline.undated:,}."]
    return Splits(kept, timeline, cautions + few_folds(len(kept)))
