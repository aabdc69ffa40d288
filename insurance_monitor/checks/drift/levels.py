"""The levels that the report draws: by period, by segment and by decile of prediction."""

from collections.abc import Sequence

import numpy as np

from insurance_monitor import metrics
from insurance_monitor.arrays import divide, or_none, systematic_sample
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.history import RecentExperience
from insurance_monitor.checks.drift.portions import FEWEST_AMOUNTS
from insurance_monitor.checks.drift.results import ByPeriod, Lift, MeasureLevels, RankingWindow, SegmentLevel
from insurance_monitor.checks.drift.series import RatioSeries
from insurance_monitor.metrics import Z_90

CLAIM_FREE_ROWS = 20_000  # a size cap


def measure_levels(
    series: RatioSeries, tables: Sequence[Breakdown], first: int, noise: float
) -> MeasureLevels:
    """The whole book's level from period ``first``, each period's, and each segment's."""
    used, expected = series.expected > 0, series.expected * series.season
    margin = Z_90 * np.sqrt(series.variance + np.square(series.shared).sum(axis=0) + noise**2)
    columns = series.actual, expected, divide(series.actual, expected), np.maximum(1 - margin, 0), 1 + margin
    return MeasureLevels(
        series.level(first) if used[first:].any() else None,
        ByPeriod(*or_none(np.where(used, columns, np.nan))),
        {table.split.feature: _segments(table, series, first) for table in tables},
    )


def _segments(table: Breakdown, series: RatioSeries, first: int) -> list[SegmentLevel]:
    by_period = (
        table.cells.actual * (series.expected > 0),
        table.share * series.expected * series.season,
        table.cells.volume,
    )
    actual, expected, volume = np.array(by_period)[..., first:].sum(axis=-1)
    ratio = divide(actual, expected)
    margin = Z_90 * np.sqrt(divide(table.dispersion, volume) * np.maximum(ratio, 1))
    rows = np.transpose(
        [actual, expected, ratio, np.maximum(ratio - margin, np.minimum(ratio, 0)), ratio + margin]
    )
    return [
        SegmentLevel(table.split.labels[n], *or_none(rows[n]))
        for n in np.flatnonzero(expected[: len(table.split.labels)] > 0)
    ]


def ranking_window(history: RecentExperience, first: int, stop: int) -> RankingWindow | None:
    """Gini, lift and deviance over some periods, on every cover with a claim and a sample of the others."""
    grid, measure = history.grid, history.ranked_by
    cover, actual, exposure = history.table.outcomes(measure, grid.start(first), grid.end(stop - 1))
    if (actual > 0).sum() < FEWEST_AMOUNTS:
        return None
    claimed, free = (actual > 0).arg_true().to_numpy(), (actual <= 0).arg_true().to_numpy()
    sampled, weights = systematic_sample(exposure.to_numpy()[free], CLAIM_FREE_ROWS)
    rows, weights = np.append(claimed, free[sampled]), np.append(np.ones(len(claimed)), weights)
    predicted = history.experience.covers[measure].gather(cover.gather(rows))
    data = actual.gather(rows).clip(0), predicted, exposure.gather(rows) * weights
    lift = [Lift(*row) for row in metrics.lift_table(*data).select("exposure", "actual", "expected").rows()]
    deviance = metrics.deviance_split(*data, power=metrics.POWERS[measure])
    return RankingWindow(
        grid.start(first), grid.start(stop), first < history.unseen, metrics.gini(*data), lift, deviance
    )
