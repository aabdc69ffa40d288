"""How entrants did on rows that none was fitted on, and whether a lead is more than noise."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.metrics import POWERS, lift_table, row_deviances
from insurance_monitor.modelling.challenger.results import DecileRates, EntrantScores, Margin
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.validation.scores import Scores

BASELINES = ("constant", "champion", "rebased")
CLEAR_LEAD = 2.0  # the usual two standard errors: a smaller lead is a draw
LEAST_RATE = np.finfo(np.float32).tiny  # a floor that keeps the deviance of a nil prediction finite


@dataclass(frozen=True)
class Contest:
    """``rates`` holds each entrant's predictions for the ``rows``, shaped (seeds, rows)."""

    measure: str
    rows: Rows
    rates: Mapping[str, Floats]

    def margin(self, entrant: str, rival: str) -> Margin:
        """A paired test of mean deviance (Diebold and Mariano, 1995), with noise √(sampling² + seeds²).

        The first is the standard error of the row-by-row differences, and the second the standard deviation
        between seeds. That is not divided by √seeds, since a user gets one model.
        """
        weights = self.rows.weights(self.measure)
        saved = (self._deviances[rival] - self._deviances[entrant]) / weights.sum()
        by_seed, by_row = saved.sum(axis=1), saved.mean(axis=0)
        sampling = _sampling_noise(by_row - by_row.sum() * weights / weights.sum(), np.sign(by_row.sum()))
        seeds = float(by_seed.std(ddof=1)) if len(by_seed) > 1 else 0.0
        noise = float(np.hypot(sampling, seeds))
        # Entrants that differ only by Float32 rounding would otherwise show a lead of nothing over nothing.
        same = np.allclose(self.rates[entrant], self.rates[rival], rtol=1e-6, atol=0)
        multiple = 0.0 if same else float(divide(by_seed.mean(), noise))
        scale = np.average(self.rates[rival] ** (2 - POWERS[self.measure]), axis=1, weights=weights).mean()
        return Margin(
            saved=float(by_seed.mean()),
            worth=float(np.sqrt(max(by_seed.mean(), 0) / scale)),
            sampling_noise=sampling,
            seed_noise=seeds,
            multiple=multiple,
            result="win" if multiple >= CLEAR_LEAD else "loss" if multiple <= -CLEAR_LEAD else "draw",
        )

    def scores(self, entrant: str) -> EntrantScores:
        totals, weights = self.rows.totals(self.measure), self.rows.weights(self.measure)
        by_seed = [
            (
                *astuple(Scores.of(totals, rates, weights, POWERS[self.measure])),
                lift_table(totals, rates, weights)["lift"][-1],
            )
            for rates in self.rates[entrant]
        ]
        deviance, gini, ae_ratio, lift = np.mean(by_seed, axis=0).tolist()
        if entrant == "constant":  # it moves between folds, which ranks periods and not policies
            gini, lift = 0.0, 1.0
        margins = {rival: self.margin(entrant, rival) for rival in BASELINES if rival != entrant}
        return EntrantScores(entrant, len(by_seed), deviance, gini, lift, ae_ratio, margins)

    def double_lift(self, entrant: str) -> list[DecileRates]:
        """Rates by decile of the entrant's over the rebased champion's (Goldburd, Khare and Tevet, 2016)."""
        totals, weights = self.rows.totals(self.measure), self.rows.weights(self.measure)
        ours, theirs = self.rates[entrant].mean(axis=0), self.rates["rebased"][0]
        ratio = ours / np.maximum(theirs, LEAST_RATE)
        tables = (lift_table(each, ratio, weights) for each in (totals, ours * weights, theirs * weights))
        return list(map(DecileRates, *(table["actual"] / table["exposure"] for table in tables)))

    @cached_property
    def _deviances(self) -> dict[str, Floats]:
        totals, weights = self.rows.totals(self.measure), self.rows.weights(self.measure)
        return {
            name: row_deviances(totals, np.maximum(rates, LEAST_RATE), weights, POWERS[self.measure])
            for name, rates in self.rates.items()
        }


def _sampling_noise(residuals: Floats, side: float) -> float:
    """The standard error of a sum, scaled so that two of them reach its one-sided limit despite skew.

    A few large claims that favour the leader widen the plain error, though they are no reason to doubt
    the lead. The limit is from Hall's (1992) cubic transformation of the t statistic.
    """
    squares = np.square(residuals)
    error = float(np.sqrt(squares.sum()))
    skew = side * divide((squares * residuals).sum(), error**3)
    if abs(skew) < 1e-6:  # the formula tends to the plain error, and loses precision
        return error
    return float(error * 3 * (np.cbrt(1 + skew * (CLEAR_LEAD - skew / 6)) - 1) / skew / CLEAR_LEAD)
