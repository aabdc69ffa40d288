"""Time splits of a book, in which a cover counts in each period for the part earned there."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import polars as pl

from insurance_monitor.config.book import Line
from insurance_monitor.experience import Experience
from insurance_monitor.periods import month_end
from insurance_monitor.validation.buffers import (
    ShareDeveloped,
    buffer_advice,
    default_buffer,
    line_defaults,
    measured,
    recommended_buffer,
)
from insurance_monitor.validation.folds import Fold, Schedule, few_folds, last_developed_year, years_left_out

By = Literal["month", "accident-year", "policy-year"]


@dataclass(frozen=True)
class SizedFold(Fold):
    fold: int
    gap_days: int
    train_rows: int
    train_exposure: float
    train_claims: int
    test_rows: int
    test_exposure: float
    test_claims: int


@dataclass(frozen=True)
class BookSplits:
    """``buffer_months`` is the gap in a split by month, and the development asked of each year otherwise."""

    by: By
    buffer_months: int
    min_train_months: int
    share_developed: float | None
    recommended_buffer_months: int | None
    folds: list[SizedFold]
    cautions: list[str]


def book_schedule(
    experience: Experience,
    line: Line,
    buffer_months: int | None,
    test_months: int = 3,
    share_developed: ShareDeveloped | None = None,
) -> Schedule:
    """The line's schedule. Year-only data takes whole years, and with final amounts spares a part year of buffer."""
    defaults = line_defaults(line)
    if buffer_months is None:
        spared = defaults.buffer_months % 12 if experience.final and not experience.dated else 0
        buffer_months = default_buffer(defaults.buffer_months - spared, share_developed)
    schedule = Schedule(defaults.min_train_months, test_months, test_months, buffer_months)
    return schedule if experience.dated else schedule.in_whole_years()


def book_span(experience: Experience) -> tuple[date, date]:
    first, last = experience.covers.select(pl.min("start_date"), pl.max("end_date")).row(0)
    return first, min(month_end(last), experience.as_of)


def split_book(
    experience: Experience,
    line: Line,
    by: By = "month",
    buffer_months: int | None = None,
    share_developed: ShareDeveloped | None = None,
) -> BookSplits:
    """The folds of a book, with the policies, exposure and reported claims on each side."""
    share_developed, (first, last) = measured(share_developed), book_span(experience)
    schedule = book_schedule(experience, line, buffer_months, share_developed=share_developed)
    buffer, cautions = schedule.buffer_months, []
    if by == "month":
        folds = schedule.folds(first, last)
    else:
        # A year's last policies are on cover for a term after it.
        wait = buffer + experience.term_months * (by == "policy-year" and _runs_past_year_end(experience))
        latest = experience.covers["start_date"][-1].year if by == "policy-year" else last.year
        developed = min(last_developed_year(experience.as_of, wait), latest)
        yearly = replace(schedule, buffer_months=0).in_whole_years()
        folds = yearly.folds(date(first.year, 1, 1), date(developed, 12, 31))
        cautions += years_left_out(developed, latest, buffer)
        if wait > buffer:
            cautions.append(
                "Training policies are still on cover in the test year. Cut them at the end of training."
            )
    if share_developed:
        cautions.append(buffer_advice(buffer, share_developed))
    return BookSplits(
        by,
        buffer,
        schedule.min_train_months,
        share_developed(buffer) if share_developed else None,
        recommended_buffer(share_developed) if share_developed else None,
        [_sized(experience, fold, n, by) for n, fold in enumerate(folds, 1)],
        cautions + few_folds(len(folds)),
    )


def _runs_past_year_end(experience: Experience) -> bool:
    covers = experience.covers
    return (covers["end_date"].dt.year() > covers["start_date"].dt.year()).any()


def _sized(experience: Experience, fold: Fold, number: int, by: By) -> SizedFold:
    def sizes(first: date, last: date) -> tuple[int, float, int]:
        if by == "policy-year":
            written = experience.covers["start_date"].is_between(first, last)
            exposure = experience.covers["exposure"].filter(written)
            claims = written.gather(experience.claims["cover"])
        else:
            exposure = experience.earned(first, last)["exposure"]
            claims = experience.claims["accident_date"].is_between(first, last)
        return len(exposure), float(exposure.to_numpy().sum()), int(claims.sum())

    gap = (fold.test_start - fold.train_end).days
    figures = number, gap, *sizes(*fold.train), *sizes(*fold.test)
    return SizedFold(fold.train_start, fold.train_end, fold.test_start, fold.test_end, *figures)
