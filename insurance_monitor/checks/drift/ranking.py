"""The Gini that the model achieves against the one it promises. A change of mix moves both alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.grid import divide
from insurance_monitor.checks.drift.series import SYMMETRIC, Series
from insurance_monitor.metrics import mid_ranks

MATERIAL_FALL = 0.15
LEAST_GINI = 0.02


@dataclass(frozen=True)
class Ranking:
    """``moved`` is the share of premium that the relativities shift from low risks to high."""

    series: Series
    moved: float

    @classmethod
    def of(cls, deciles: Breakdown) -> Self:
        """A period's Gini is the mean of 2 F − 1 over its claims, F being their decile's rank by exposure."""
        history, split, share = deciles.measure.history, deciles.split, deciles.share
        daily = history.covers.daily * (np.asarray(deciles.measure.daily) > 0)
        exposure = history.earned(daily, split.codes, len(split.labels))
        exposure = divide(exposure, exposure.sum(axis=0))
        score = 2 * mid_ranks(exposure.T).T - 1
        promised = (share * score).sum(axis=0)
        spread = (share * (score - promised) ** 2 * deciles.dispersion[:, None]).sum(axis=0)
        expected = deciles.totals * promised * (promised > LEAST_GINI)
        variance = divide(spread, deciles.volume * promised**2)
        achieved = (deciles.actual * score).sum(axis=0)
        series = Series(achieved, expected, variance, history.grid.per_year, SYMMETRIC, calm=True)
        return cls(series, float(np.abs(share - exposure)[:, -1].sum() / 2))
