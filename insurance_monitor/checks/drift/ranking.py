"""The Gini that the model achieves against the one its predictions imply. A change of mix moves both alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from insurance_monitor.arrays import divide
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.series import SYMMETRIC, RatioSeries
from insurance_monitor.metrics import mid_ranks

MATERIAL_FALL, LEAST_GINI = 0.15, 0.02  # judgements


@dataclass(frozen=True)
class Ranking:
    """``moved`` is the share of premium that the relativities shift from low risks to high."""

    series: RatioSeries
    moved: float

    @classmethod
    def of(cls, deciles: Breakdown) -> Self:
        """A period's Gini is the mean of 2 F − 1 over its claims, F being their decile's rank by exposure."""
        history, split, share = deciles.measure.history, deciles.split, deciles.share
        calendar, kept, size = history.table.calendar, deciles.measure.kept, len(split.labels)
        monthly = calendar.earned_shares(1.0 if kept is None else kept.astype(np.float64), split.codes, size)
        exposure = history.grid.by_period(monthly) / history.grid.months
        score = 2 * mid_ranks(exposure.T).T - 1
        expected_gini = (share * score).sum(axis=0)
        spread = (share * (score - expected_gini) ** 2 * deciles.dispersion[:, None]).sum(axis=0)
        expected = deciles.totals * expected_gini * (expected_gini > LEAST_GINI)
        variance = divide(spread, deciles.volume * expected_gini**2)
        achieved = (deciles.cells.actual * score).sum(axis=0)
        expected[: history.unseen] = 0  # training flatters the Gini
        series = RatioSeries(achieved, expected, variance, history.grid.per_year, SYMMETRIC)
        return cls(series, float(np.abs(share - exposure)[:, -1].sum() / 2))
