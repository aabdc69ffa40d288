"""The current model against the one before it, and against what was sold."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl

from insurance_monitor import metrics
from insurance_monitor.arrays import Ints, divide, spread_rows, systematic_sample
from insurance_monitor.checks.model_changes.results import AsSold, BeforeAndAfter, ModelResult, Move
from insurance_monitor.coding import as_levels
from insurance_monitor.development import ActualExpected
from insurance_monitor.experience import days_covered
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.periods import DAY, Window, month_end

ROWS, SEGMENTS_LISTED, FEWEST_CLAIMS = 100_000, 12, 30  # size caps
NOTABLE = 0.02  # a judgement: a segment that moves this much more or less than the book is listed
SIZES = {-0.25: "25% or more down", -0.1: "10% to 25% down", -0.02: "2% to 10% down", 0.02: "Within 2%"}
SIZES |= {0.1: "2% to 10% up", 0.25: "10% to 25% up", np.inf: "Over 25% up"}


def compare_models(
    model: ModelResult, table: ActualExpected, history: ModelHistory, segments: Mapping[str, pl.Series]
) -> ModelResult:
    """A change is shown for a year. By then the covers that were sold before it have run off."""
    last = table.experience.as_of
    first = month_end(last, -12) + DAY
    if not history.changed_after(month_end(last, -24)):
        return model
    recent = [
        name for name in history.measures if history.stage(name).since >= first and name in table.measures
    ]
    return replace(
        model,
        as_sold=_as_sold(table, history, max([first, *model.regime_from.values()]), last),
        before_and_after=[_before_and_after(model, table, history, name, first, segments) for name in recent],
    )


def with_predictions(table: ActualExpected, predictions: pl.DataFrame) -> ActualExpected:
    return ActualExpected(table.experience.with_predictions(predictions), table.development)


def _as_sold(table: ActualExpected, history: ModelHistory, first: date, last: date) -> AsSold:
    sold, shortfall, in_force = with_predictions(table, history.as_sold()), None, None
    levels = {
        str(name): (sold.level(name, first, last).value - 1, table.level(name, first, last).value - 1)  # type: ignore[arg-type]
        for name in table.measures
    }
    if "cost" in levels:
        shortfall = (
            levels["cost"][0]
            * sold.cells("cost").expected_ultimate[0, table.calendar.months(first, last)].sum()
        )
        covers = table.experience.covers.with_columns(sold=sold.experience.covers["cost"]).filter(
            end_date=last
        )
        in_force = covers.select(
            ((pl.col("cost") - pl.col("sold")) * pl.col("exposure") * 365.25 / days_covered()).sum()
        ).item()
    return AsSold(Window(first, last + DAY), levels, shortfall and float(shortfall), in_force)


def _before_and_after(
    model: ModelResult,
    table: ActualExpected,
    history: ModelHistory,
    measure: str,
    first: date,
    segments: Mapping[str, pl.Series],
) -> BeforeAndAfter:
    stage, last = history.stage(measure), table.experience.as_of
    seen = max(history.version.trained_through, model.refitted_on.get(measure, date.min + DAY) - DAY)
    first, unseen_from = max(first, model.regime_from.get(measure, first)), month_end(min(seen, last)) + DAY
    first = max(first, unseen_from) if (unseen := unseen_from <= last) else first
    tables = with_predictions(table, history.predictions(stage.since - DAY)), table
    old, new = (each.level(measure, first, last) for each in tables)  # type: ignore[arg-type]
    starts = history.starts
    rows = spread_rows(
        min(int(starts.search_sorted(last - timedelta(365))), len(starts) - 1), len(starts), ROWS
    )
    before, after = (each.experience.covers[measure].to_numpy()[rows] for each in tables)
    weights = np.ones(len(rows))

    def moves(labels: list[str], codes: Ints) -> list[Move]:
        share, was, now = (
            np.bincount(codes, each, len(labels)) for each in (weights / len(rows), before, after)
        )
        return [Move(labels[n], float(share[n]), float(now[n] / was[n] - 1)) for n in np.flatnonzero(share)]

    by_segment = []
    for feature, bands in segments.items():
        names, codes = as_levels(bands.gather(rows))
        by_segment += moves([f"{feature}={name}" for name in (*names, "(missing)")], codes)
    overall = after.sum() / before.sum() - 1
    by_segment = [each for each in by_segment if abs(each.move - overall) >= NOTABLE]
    by_segment.sort(key=lambda each: -round(abs(each.move - overall), 6))
    return BeforeAndAfter(
        measure,
        stage.since,
        Window(first, last + DAY),
        unseen,
        [each for each in model.changes if each.measure == measure][-1].kind != "refit",
        (old, new),
        _ginis(tables, measure, first, last),
        moves(list(SIZES.values()), np.searchsorted(list(SIZES), np.round(divide(after, before) - 1, 6))),
        by_segment[:SEGMENTS_LISTED],
    )


def _ginis(
    tables: tuple[ActualExpected, ActualExpected], measure: str, first: date, last: date
) -> tuple[metrics.Estimate, metrics.Estimate] | None:
    """Severity is ranked through cost, since amounts are developed in total and not claim by claim."""
    ranked = "frequency" if measure == "frequency" else "cost"
    if ranked not in tables[1].measures:
        return None
    cover, actual, exposure = (each.to_numpy() for each in tables[1].outcomes(ranked, first, last))  # type: ignore[arg-type]
    claimed, free = np.flatnonzero(actual > 0), np.flatnonzero(actual <= 0)
    if len(claimed) < FEWEST_CLAIMS:
        return None
    sampled, weights = systematic_sample(exposure[free], ROWS)
    rows, weights = np.append(claimed, free[sampled]), np.append(np.ones(len(claimed)), weights)
    old, new = (
        metrics.gini(
            actual[rows].clip(0), each.experience.covers[ranked].gather(cover[rows]), exposure[rows] * weights
        )
        for each in tables
    )
    return old, new
