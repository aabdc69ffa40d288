"""The book's level and its wrong segments, fitted so that their factors multiply."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from insurance_monitor.arrays import Ints, divide
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.handling import Handling
from insurance_monitor.checks.drift.portions import Portion
from insurance_monitor.checks.drift.posterior import fit
from insurance_monitor.checks.drift.segments import Segmentation
from insurance_monitor.checks.drift.series import SYMMETRIC, RatioSeries
from insurance_monitor.checks.drift.verdicts import Tested
from insurance_monitor.development.emergence import TYPICAL_POWER

PASSES = 3  # derived: segments that barely overlap have settled by then


def fit_book(measure: Portion) -> Tested:
    """``measure`` is on the covers outside the segments."""
    history, selected, hint = measure.history, measure.history.table.development.settings, None
    trend = selected.frequency_trend if measure.kind == "frequency" else selected.trend
    climate = history.climate if measure.per_year else "sheltered"
    prior = history.prior(history.settings.materiality, climate=climate, trend=trend)
    series = Handling(history).allow_for(measure)
    if load := history.loads.get(measure.kind):
        errors = np.full(history.grid.size, load.error)
        series = replace(series, load=np.exp(load.value)).with_correlated_errors(errors)
    if measure.kind == "severity" and "typical severity" in history.table.emergence:
        hint = fit(_typical(measure), replace(prior, materiality=None))[0].log_factors
    return Tested(history, series, prior, hint)


def _typical(severity: Portion) -> RatioSeries:
    """Typical severity, stretched to the scale of money."""
    series = Handling(severity.history).allow_for(replace(severity, kind="typical severity"))
    ratio = divide(series.actual, series.expected * (1 + series.level(0).value))
    return replace(
        series,
        actual=series.expected * (1 + (ratio - 1) / TYPICAL_POWER),
        variance=series.variance / TYPICAL_POWER**2,
        shared=tuple(each / TYPICAL_POWER for each in series.shared),
        power=SYMMETRIC,
    )


def fit_segments(measure: Portion, codes: Ints, rivals: Sequence[float]) -> list[tuple[Tested, RatioSeries]]:
    """Each segment against the rest, and against the model. The nth binary digit of ``codes`` marks the nth.

    They are backfitted: each in turn has the others' fitted levels in what is expected.
    """
    count, history = len(rivals), measure.history
    inside = (np.arange(2**count) >> np.arange(count)[:, None] & 1) * 1.0
    table = replace(Breakdown.of(measure, Segmentation("", [""] * 2**count, codes)), groups=inside)
    paths, tests = np.zeros((count, history.grid.size)), {}
    for n in list(range(count)) * min(count, PASSES):
        paths[n] = 0
        bands = replace(table.bands, expected=table.bands.expected * np.exp(inside.T @ paths))
        tests[n] = Tested.against_rest(history, replace(table, bands=bands).relative(n), rivals[n])
        paths[n] = tests[n].fitted.path
    return [(tests[n], table.absolute(n)) for n in range(count)]
