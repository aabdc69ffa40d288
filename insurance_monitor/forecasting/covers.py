"""The covers that a forecast is for, in brief."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats, Ints, day_number, days
from insurance_monitor.checks.drift.results import DriftResult, Part
from insurance_monitor.experience import Experience, days_covered
from insurance_monitor.forecasting.results import Covers
from insurance_monitor.indication.relativities import covers_in
from insurance_monitor.terms import MONTH, written_evenly


def renewal(book: Experience, drift: DriftResult) -> Covers:
    """A further year of every cover in force. A cover's exposure a day carries over, as for a fleet."""
    in_force = book.covers["end_date"] == book.as_of
    covers = book.covers.filter(in_force)
    years = covers.select(pl.col("exposure") * 365.25 / days_covered()).to_series().to_numpy()
    features = book.features.filter(in_force) if book.features.width else book.features
    # A book that is kept by year renews on 1 January.
    by_month = written_evenly(book.term_months) if book.dated else np.full(12, 1 / 12)
    premium = float(years @ covers["premium"].to_numpy()) if "premium" in covers else None
    return Covers(
        by_segment(years * covers["cost"].to_numpy(), features, drift), by_month.tolist(), 0, premium
    )


def given(
    cost: Floats, features: pl.DataFrame, terms: pl.DataFrame | None, drift: DriftResult, as_of: date
) -> Covers:
    """``cost`` is for each row's whole cover. Without ``terms``, they are taken as written over the next year."""
    if terms is None:
        return Covers(by_segment(cost, features, drift), written_evenly(drift.term_months).tolist())
    start, stop = (
        days(terms[name]) - day_number(as_of) - lag for name, lag in (("start_date", 1), ("end_date", 0))
    )
    first, size = int(start.min()), int(stop.max() - start.min()) + 1
    daily = np.cumsum(
        np.bincount(start - first, cost / (stop - start), size)
        - np.bincount(stop - first, cost / (stop - start), size)
    )
    month: Ints = np.floor((first + np.arange(size) + 0.5) / MONTH).astype(np.intp)
    by_month = np.bincount(month - month[0], daily.clip(0))
    return Covers(by_segment(cost, features, drift), (by_month / by_month.sum()).tolist(), int(month[0]))


def by_segment(cost: Floats, features: pl.DataFrame, drift: DriftResult) -> list[float]:
    """A segment that no table can name is taken to keep its share of the book."""
    segments: Sequence[Part] = list({part.segment: part for part in drift.parts if part.segment}.values())
    if not all(each.rated for each in segments):
        return (cost.sum() * np.array(drift.shares)).tolist()
    codes = np.zeros(len(cost), np.intp)
    for n, each in enumerate(segments):
        codes += covers_in(each.conditions, features) * 2**n
    return np.bincount(codes, cost, 2 ** len(segments)).tolist()
