"""How entrants did on rows that none was fitted on, and whether a lead is more than noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.metrics import POWERS, deviance, gini, lift_table, row_deviances
from insurance_monitor.modelling.challenger.rows import Rows

BASELINES = ("constant", "champion", "rebased")
# A lead of fewer standard errors is a draw.
CLEAR_LEAD = 2.0
LEAST_RATE = np.finfo(np.float32).tiny  # a floor that keeps the deviance of a nil prediction finite


@dataclass(frozen=True)
class Contest:
    """``rates`` holds each entrant's predictions for the ``rows``, shaped (seeds, rows)."""

    measure: str
    rows: Rows
    rates: Mapping[str, Floats]

    def margin(self, entrant: str, rival: str) -> dict[str, Any]:
        """The deviance saved per unit of weight, and that as a ``multiple`` of its noise.

        Noise is √(sampling² + seeds²): the standard error of the row-by-row differences, and the standard
        deviation between seeds. The latter is not divided by √seeds, since a user gets one model.
        ``worth`` is the root-mean-square relative error in the rates that would cost as much deviance.
        """
        weights = self.rows.weights(self.measure)
        saved = (self._losses(rival) - self._losses(entrant)) / weights.sum()
        by_seed, by_row = saved.sum(axis=1), saved.mean(axis=0)
        sampling = _sampling_noise(by_row - by_row.sum() * weights / weights.sum(), np.sign(by_row.sum()))
        seeds = float(by_seed.std(ddof=1)) if len(by_seed) > 1 else 0.0
        noise = float(np.hypot(sampling, seeds))
        # Entrants that differ only by rounding would otherwise show a lead of nothing over nothing.
        same = np.allclose(self.rates[entrant], self.rates[rival], rtol=1e-6, atol=0)
        multiple = 0.0 if same or not noise else float(by_seed.mean() / noise)
        scale = np.average(self.rates[rival] ** (2 - POWERS[self.measure]), axis=1, weights=weights).mean()
        return {
            "saved": float(by_seed.mean()),
            "worth": float(np.sqrt(max(by_seed.mean(), 0) / scale)),
            "sampling_noise": sampling,
            "seed_noise": seeds,
            "multiple": multiple,
            "result": "win" if multiple >= CLEAR_LEAD else "loss" if multiple <= -CLEAR_LEAD else "draw",
        }

    def scores(self, entrant: str) -> dict[str, Any]:
        """Means over seeds. ``balance`` is actual over expected."""
        totals, weights = self.rows.totals(self.measure), self.rows.weights(self.measure)
        by_seed = [
            {
                "deviance": deviance(totals, rates, weights, POWERS[self.measure]),
                "gini": gini(totals, rates, weights).value,
                "top_decile_lift": lift_table(totals, rates, weights)["lift"][-1],
                "balance": self.rows.ae_ratio(self.measure, rates),
            }
            for rates in self.rates[entrant]
        ]
        means = {name: float(np.mean([each[name] for each in by_seed])) for name in by_seed[0]}
        if entrant == "constant":  # it moves between folds, which ranks periods and not policies
            means |= {"gini": 0.0, "top_decile_lift": 1.0}
        margins = {rival: self.margin(entrant, rival) for rival in BASELINES if rival != entrant}
        return {"name": entrant, "seeds": len(by_seed), **means, "margins": margins}

    def double_lift(self, entrant: str) -> list[dict[str, float]]:
        """Rates in tenths of the book, from where the entrant most undercuts the rebased champion."""
        totals, weights = self.rows.totals(self.measure), self.rows.weights(self.measure)
        ours, theirs = self.rates[entrant].mean(axis=0), self.rates["rebased"][0]
        ratio = ours / np.maximum(theirs, LEAST_RATE)
        columns = {"actual": totals, "challenger": ours * weights, "rebased": theirs * weights}
        tables = {name: lift_table(column, ratio, weights) for name, column in columns.items()}
        rates = {name: (table["actual"] / table["exposure"]).to_list() for name, table in tables.items()}
        return [dict(zip(rates, row, strict=True)) for row in zip(*rates.values(), strict=True)]

    def _losses(self, entrant: str) -> Floats:
        totals, weights = self.rows.totals(self.measure), self.rows.weights(self.measure)
        return row_deviances(
            totals, np.maximum(self.rates[entrant], LEAST_RATE), weights, POWERS[self.measure]
        )


def _sampling_noise(residuals: Floats, side: float) -> float:
    """The standard error of a sum, scaled so that two of them reach its one-sided limit despite skew.

    A few large claims that favour the leader widen the plain error, though they are no reason to doubt
    the lead. The limit is from Hall's (1992) cubic transformation of the t statistic.
    """
    error = float(np.sqrt(np.square(residuals).sum()))
    skew = side * ((residuals / (error or 1.0)) ** 3).sum()
    if abs(skew) < 1e-6:
        return error
    return float(error * 3 * (np.cbrt(1 + skew * (CLEAR_LEAD - skew / 6)) - 1) / skew / CLEAR_LEAD)
