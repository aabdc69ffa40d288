"""Bands and selection as scikit-learn transformers. Each returns the kind of frame it was given."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from insurance_monitor.config.bands import BandSettings
from insurance_monitor.config.book import validated
from insurance_monitor.errors import InputError
from insurance_monitor.modelling.bands.banding import Banding
from insurance_monitor.modelling.bands.fitting import fit_bands
from insurance_monitor.modelling.bands.outcome import Kind, Outcome
from insurance_monitor.modelling.bands.selection import REDUNDANCY, rank_features

Orders = Mapping[str, Sequence[str]] | None


class Bander(TransformerMixin, BaseEstimator):
    """Replaces each feature by its band's label. An ordered pandas category declares its own order.

    >>> ages = pl.DataFrame({"age": list(range(18, 68)) * 40})
    >>> Bander("binary").fit(ages, ages["age"] < 25).table()["label"].to_list()
    ['18-24', '25+']
    """

    def __init__(
        self, target: Kind = "frequency", min_share: float = 0.02, max_bands: int = 5, orders: Orders = None
    ) -> None:
        self.target, self.min_share, self.max_bands, self.orders = target, min_share, max_bands, orders

    def fit(self, X: Any, y: Any, exposure: Any = None, time: Any = None) -> Self:
        """``time`` is each row's date or period. Bands must hold on the latest rows."""
        settings = _settings(self, X, min_share=self.min_share, max_bands=self.max_bands)
        self.bandings_ = fit_bands(_polars(X), Outcome.of(y, self.target, exposure, time), settings)
        return self

    def transform(self, X: Any) -> Any:
        """Columns that were not there at fitting pass through."""
        features = _polars(_columns(X, self.get_feature_names_out()))
        labels = [banding.apply(features[banding.feature]) for banding in self.bandings_]
        if isinstance(X, pl.DataFrame):
            return X.with_columns(labels)
        banded = X.copy(deep=False)
        for column in labels:
            banded[column.name] = column.to_pandas().array
        return banded

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([banding.feature for banding in self.bandings_], dtype=object)

    def table(self) -> pl.DataFrame:
        """Every band, with its share and rate."""
        check_is_fitted(self)
        shown = ("label", "exposure", "share", "rate")
        return pl.DataFrame(
            {"feature": each.feature} | {name: getattr(band, name) for name in shown}
            for each in self.bandings_
            for band in each.bands
        )

    def to_json(self) -> str:
        check_is_fitted(self)
        return json.dumps([banding.to_json() for banding in self.bandings_], indent=2, allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Bands ready to apply, from :meth:`to_json` or from ``insurance-monitor bands --output``."""
        bander = cls()
        bander.bandings_ = [Banding.from_json(item) for item in json.loads(text)]
        return bander


class Selector(TransformerMixin, BaseEstimator):
    """Keeps, unbanded, the ``most`` strongest features that have a signal and repeat no stronger one."""

    def __init__(
        self,
        target: Kind = "frequency",
        most: int | None = None,
        redundancy: float = REDUNDANCY,
        orders: Orders = None,
    ) -> None:
        self.target, self.most, self.redundancy, self.orders = target, most, redundancy, orders

    def fit(self, X: Any, y: Any, exposure: Any = None, time: Any = None) -> Self:
        if (self.most is not None and self.most < 1) or not 0 < self.redundancy <= 1:
            raise InputError(
                f"most is {self.most} and redundancy is {self.redundancy}. Give 1 or more, and a share above 0 and up to 1."
            )
        features, outcome = _polars(X), Outcome.of(y, self.target, exposure, time)
        settings = _settings(self, X)
        ranking = rank_features(features, outcome, fit_bands(features, outcome, settings), self.redundancy)
        self.ranking_ = pl.DataFrame([asdict(each) for each in ranking], infer_schema_length=None)
        self.selected_ = [each.feature for each in ranking if each.useful][: self.most]
        return self

    def transform(self, X: Any) -> Any:
        return _columns(X, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array(self.selected_, dtype=object)


def _settings(estimator: Bander | Selector, frame: Any, **limits: float) -> BandSettings:
    orders = _orders(frame) | dict(estimator.orders or {})
    return validated(BandSettings, {"orders": orders, **limits}, type(estimator).__name__)


def _require_frame(frame: Any) -> None:
    if not hasattr(frame, "columns") or not all(isinstance(name, str) for name in frame.columns):
        raise InputError("Give the features as a polars or pandas DataFrame whose column names are text.")


def _polars(frame: Any) -> pl.DataFrame:
    _require_frame(frame)
    return frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)


def _columns(frame: Any, names: np.ndarray) -> Any:
    _require_frame(frame)
    if absent := [name for name in names if name not in frame.columns]:
        raise InputError(f"The column '{absent[0]}' was there at fitting and is missing now.")
    if isinstance(frame, pl.DataFrame):
        return pl.DataFrame([frame[name] for name in names])
    return frame[list(names)]


def _orders(frame: Any) -> dict[str, Sequence[str]]:
    if isinstance(frame, pl.DataFrame) or not hasattr(frame, "dtypes"):
        return {}
    ordered = {
        name: kind.categories for name, kind in frame.dtypes.items() if getattr(kind, "ordered", False)
    }
    return {
        name: list(levels)
        for name, levels in ordered.items()
        if len(levels) > 1 and levels.inferred_type == "string"
    }
