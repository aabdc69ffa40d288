"""The challengers. Each learns its shape from all earlier years, then what has changed from the latest."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Floats
from insurance_monitor.modelling.bands import Banding
from insurance_monitor.modelling.challenger.classes import ClassModel, fit_classes
from insurance_monitor.modelling.challenger.rows import Rows
from insurance_monitor.modelling.training import LOSSES, fit_rate, predict_rate

# Judgements, chosen for speed: a challenge makes hundreds of fits.
BOOSTING = {
    "iterations": 300,
    "learning_rate": 0.15,
    "border_count": 48,
    "bootstrap_type": "No",
    "max_ctr_complexity": 1,
}
COPYING = {"iterations": 250, "learning_rate": 0.25, "depth": 5, "l2_leaf_reg": 1, "border_count": 128}
UPDATING = {"iterations": 40, "learning_rate": 0.15, "depth": 2}


class Arm(NamedTuple):
    measure: str
    method: str
    banded: bool = False

    @property
    def name(self) -> str:
        return f"{self.method}, banded" if self.banded else self.method


CLASSES, ERROR_WEIGHTED = "0/1/2+ classes", "error-weighted severity"
PLAIN = {
    "frequency": Arm("frequency", "Poisson"),
    "severity": Arm("severity", "severity"),
    "cost": Arm("cost", "Tweedie"),
}
# These start from a copy of the champion, so they need not learn again from noisy claims what it has right.
WARM = {measure: Arm(measure, f"warm-started {arm.method}") for measure, arm in PLAIN.items()}
# Frequency comes before severity, since its errors weight a severity arm.
_FROM_SCRATCH = (
    PLAIN["frequency"],
    Arm("frequency", CLASSES),
    PLAIN["severity"],
    Arm("severity", ERROR_WEIGHTED),
    PLAIN["cost"],
)
ARMS = (*WARM.values(), *(arm._replace(banded=banded) for banded in (False, True) for arm in _FROM_SCRATCH))


@dataclass(frozen=True)
class Refit:
    """A rate: ``level`` times the product of its ``stages``, which all take the same ``columns``."""

    columns: tuple[Banding, ...]
    banded: bool
    stages: tuple[Any, ...] = ()
    level: float = 1.0

    def inputs(self, features: pl.DataFrame) -> pl.DataFrame:
        given = [(each, features[each.feature]) for each in self.columns]
        return pl.DataFrame([_banded(each, values) if self.banded else values for each, values in given])

    def rates(self, features: pl.DataFrame) -> Floats:
        rates, inputs = np.full(features.height, self.level), self.inputs(features)
        for stage in self.stages if features.height else ():
            rates *= stage.rates(inputs) if isinstance(stage, ClassModel) else predict_rate(stage, inputs)
        return rates

    def boosted(
        self,
        arm: Arm,
        rows: Rows,
        used: list[str],
        seed: int,
        emphasis: Floats | float = 1.0,
        **parameters: Any,
    ) -> Self:
        """With one more stage, fitted to what the others leave, which also rebases it on the ``rows``.

        Where that or every ``used`` feature is constant, it is only rebased.
        """
        inputs = self.inputs(rows.features)
        ignored = [n for n, values in enumerate(inputs) if values.name not in used or not _varies(values)]
        totals, expected = rows.totals(arm.measure), rows.weights(arm.measure) * self.rates(rows.features)
        rounding = 1e-5 * np.mean(totals / expected)  # derived: CatBoost holds targets as Float32
        if len(ignored) == inputs.width or np.ptp(totals / expected) <= rounding:
            return replace(self, level=self.level * float(totals.sum() / expected.sum()))
        parameters |= {"ignored_features": ignored or None, "thread_count": pl.thread_pool_size()}
        parameters = BOOSTING | parameters
        if arm.method == CLASSES and not self.stages and np.ptp(np.minimum(rows.column("claims"), 2)):
            stage = fit_classes(inputs, rows, seed, **parameters)
        else:
            stage = fit_rate(
                inputs, totals * emphasis, expected * emphasis, LOSSES[arm.measure], seed, **parameters
            )
        return replace(self, stages=(*self.stages, stage))

    def updated(self, arm: Arm, recent: Rows, changed: list[str], seed: int) -> Self:
        """Corrected on the ``changed`` features, and rebased on the ``recent`` rows as the champion is."""
        return self.boosted(PLAIN[arm.measure], recent, changed, seed, **UPDATING)


def _varies(values: pl.Series) -> bool:
    return values.alias("feature").drop_nulls().n_unique() > 1


def _banded(banding: Banding, values: pl.Series) -> pl.Series:
    """Bands are in order, of value or of rate, so their numbers serve a tree as well as their labels."""
    return pl.Series(values.name, banding.codes(values), pl.Float32)
