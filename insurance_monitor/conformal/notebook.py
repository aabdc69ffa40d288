"""Conformal intervals around any model, from polars, pandas or NumPy."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self, get_args

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal.calibration import FORMAT, read_document
from insurance_monitor.conformal.coverage import CoverageTable, by_policy, by_prediction
from insurance_monitor.conformal.inputs import as_frame, as_numbers, as_series, predicted
from insurance_monitor.conformal.predictor import Predictor
from insurance_monitor.conformal.results import Target
from insurance_monitor.conformal.samples import Risks, Side, WeightedSample, group_codes
from insurance_monitor.errors import InputError, TooLittleDataError

_DOCUMENT = TypeAdapter(Predictor)


class ConformalIntervals:
    """Wraps a fitted model that has ``predict``. Without one, pass ``predictions`` to each call.

    Predictions are per year of exposure (per claim, for severity); outcomes and intervals are for each row's
    whole exposure. Every method takes these keywords, as values or as the name of a column of ``X``:
    ``predictions``, ``exposure`` (1 if left out) and, for cost, the predicted claim ``frequency``.

    >>> rng = np.random.default_rng(0)
    >>> mean = rng.uniform(500, 5_000, 20_000)
    >>> intervals = ConformalIntervals().calibrate(None, rng.exponential(mean), predictions=mean)
    >>> table = intervals.coverage(None, rng.exponential(mean), predictions=mean)
    >>> round(table["coverage"].mean(), 2)
    0.9

    Args:
        settings: ``method``, ``score``, ``power`` and ``segment``, as in :class:`IntervalSettings`.
            ``method="parametric"`` gives the baseline for comparison, which is not conformal.
    """

    def __init__(self, model: Any = None, target: Target = "cost", **settings: Any) -> None:
        if target not in get_args(Target):
            raise InputError(f"The target is '{target}', but must be 'cost', 'severity' or 'count'.")
        try:
            self.settings = IntervalSettings(**settings)
        except ValidationError as error:
            problems = (" ".join([*map(str, each["loc"]), each["msg"]]) for each in error.errors())
            raise InputError(f"The interval settings cannot be used: {'; '.join(problems)}") from None
        self.model, self.target = model, target
        self._training: WeightedSample | None = None
        self._predictor: Predictor | None = None

    def fit(self, X: Any, y: Any, **row_values: Any) -> Self:
        """Optional, before calibrating: learn how spread varies from the model's training rows.

        They sharpen the default and ``locally_weighted``. None may be among the calibration rows.
        """
        if self.settings.method in ("distributional", "locally_weighted"):
            self._training = self._outcomes(X, y, row_values, with_features=True).thinned
            self._predictor = None
        return self

    def calibrate(self, X: Any, y: Any, **row_values: Any) -> Self:
        """Calibrate on rows that the model has not seen. Rows with a missing value are set aside."""
        outcomes = self._outcomes(X, y, row_values)
        outcomes = replace(outcomes, policy=np.arange(len(outcomes.policy)))  # numbered as shuffled
        self._predictor = Predictor.calibrate(self.target, outcomes, self.settings, self._training)
        return self

    def intervals(
        self, X: Any = None, level: float = 0.9, side: Side = "two-sided", **row_values: Any
    ) -> pl.DataFrame:
        """``lower``, ``point`` and ``upper``, row for row. ``point`` is the prediction times the exposure."""
        return self.predictor.intervals(self._risks(X, row_values), level, side)

    def coverage(
        self,
        X: Any,
        y: Any,
        level: float = 0.9,
        side: Side = "two-sided",
        *,
        by: Any = None,
        **row_values: Any,
    ) -> pl.DataFrame:
        """The coverage table by decile of prediction, or ``by`` some labels or a column of ``X``."""
        sample = self._outcomes(X, y, row_values)
        if not sample.size:
            raise TooLittleDataError("No row has a prediction, some exposure and an outcome.")
        rows = sample.size + sample.set_aside
        labels = None if by is None else group_codes(as_series(by, "by", X, rows))
        groups = by_prediction(sample) if labels is None else by_policy(sample, *labels)
        table = pl.DataFrame(CoverageTable(self.predictor, sample, level, side).rows(groups))
        return table.with_columns(pl.col("width", "interval_score").fill_null(np.inf))

    @property
    def predictor(self) -> Predictor:
        if self._predictor is None:
            raise InputError("These intervals have not been calibrated. Call calibrate() first.")
        return self._predictor

    @property
    def set_aside(self) -> int:
        """Calibration rows left out for a missing value, a negative prediction or no exposure."""
        return self.predictor.set_aside

    def to_json(self) -> dict[str, Any]:
        """The calibration, without the model."""
        return {"format": FORMAT, **_DOCUMENT.dump_python(self.predictor, mode="json", by_alias=True)}

    @classmethod
    def from_json(cls, document: Mapping[str, Any], model: Any = None) -> Self:
        saved: Predictor = read_document(_DOCUMENT, document)
        score, power = saved.residual.score, saved.residual.power
        loaded = cls(
            model, saved.target, method=saved.method, score=score, power=power, segment=saved.segment
        )
        loaded._predictor = saved
        return loaded

    def _risks(self, X: Any, given: Mapping[str, Any], with_features: bool = False) -> Risks:
        allowed = ["predictions", "exposure", "frequency"][
            : {"severity": 1, "count": 2, "cost": 3}[self.target]
        ]
        values = {name: value for name, value in given.items() if value is not None}
        if unknown := [name for name in values if name not in allowed]:
            raise InputError(f"Intervals for {self.target} take {', '.join(allowed)}, but not {unknown[0]}.")
        if "predictions" not in values and (X is None or not hasattr(self.model, "predict")):
            raise InputError("Pass predictions=, or wrap a model that has predict() and pass its features.")
        rate = as_numbers(
            values["predictions"] if "predictions" in values else predicted(self.model, X), "predictions", X
        )
        exposure = as_numbers(values.get("exposure", 1.0), "exposure", X, len(rate))
        frequency = (
            as_numbers(values["frequency"], "frequency", X, len(rate)) if "frequency" in values else None
        )
        wanted = (
            with_features or self.settings.method == "locally_weighted" or self.settings.segment is not None
        )
        return Risks(rate, exposure, frequency, as_frame(X, len(rate)) if wanted and X is not None else None)

    def _outcomes(
        self, X: Any, y: Any, given: Mapping[str, Any], with_features: bool = False
    ) -> WeightedSample:
        risks = self._risks(X, given, with_features)
        if risks.features is not None:
            # Columns that hold the answer, or the prediction itself, are no features to learn from.
            named = [name for name in (y, *given.values()) if isinstance(name, str)]
            risks = replace(risks, features=risks.features.drop(named, strict=False))
        outcome = as_numbers(y, "y", X, len(risks))
        known = outcome[np.isfinite(outcome)]
        if self.target == "count" and (odd := known[(known < 0) | (known != np.rint(known))]).size:
            raise InputError(
                f"A count is a whole number from 0 up, but y holds {odd[0]:g}. Pass counts, not rates."
            )
        return WeightedSample.of(risks, outcome, np.ones(len(risks)), np.arange(len(risks))).shuffled()
