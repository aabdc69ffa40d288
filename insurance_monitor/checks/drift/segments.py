"""The parts of a book that are checked on their own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Flags
from insurance_monitor.checks.drift.binning import Binning
from insurance_monitor.coding import labelled
from insurance_monitor.errors import InputError

DECILE = "predicted decile"
MOST_LEVELS_RECORDED = 100


def plain_segments(features: pl.DataFrame) -> dict[str, pl.Series]:
    """Each feature as Enum labels: up to five quantile bands, or the levels with 1% of rows or more."""
    segments = {}
    for feature in features:
        binning = Binning.fit(feature, bins=5, rare=0.01)
        segments[feature.name] = labelled(feature.name, binning.labels, binning.assign(feature))
    return segments


@dataclass(frozen=True)
class Split:
    """A division of the book: each cover's number among ``labels``."""

    feature: str
    labels: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, feature: str, bands: pl.Series, covers: int) -> Self:
        if not isinstance(bands.dtype, pl.Enum) or bands.null_count() or len(bands) != covers:
            raise InputError(
                f"The segments of '{feature}' are {len(bands)} values of type {bands.dtype.base_type()} with "
                f"{bands.null_count()} nulls. Give an Enum label for each of the {covers} covers, "
                "as plain_segments does."
            )
        return cls(feature, bands.dtype.categories.to_list(), bands.to_physical().to_numpy())

    @classmethod
    def deciles(cls, predicted: pl.Series) -> Self:
        binning = Binning.fit(predicted, bins=10)
        labels = [str(n) for n in range(1, len(binning.labels))]
        return cls(DECILE, labels, binning.assign(predicted).astype(np.uint8))


def describe(features: pl.DataFrame, feature: str, members: Flags) -> dict[str, Any] | None:
    """A segment in terms of raw values, so that its alert can follow it when the bands are redrawn."""
    if feature not in features.columns:
        return None
    values = features[feature].filter(members)
    missing = values.null_count() > 0
    if values.dtype.is_numeric():
        return {"least": values.min(), "most": values.max(), "missing": missing}
    levels = sorted(values.drop_nulls().unique().cast(pl.String))
    return {"levels": levels, "missing": missing} if len(levels) <= MOST_LEVELS_RECORDED else None


def recall(features: pl.DataFrame, feature: str, described: Mapping[str, Any] | None) -> Flags | None:
    """The covers that fit such a description, or None if the feature has gone or changed type."""
    if not described or feature not in features.columns:
        return None
    values = features[feature]
    if values.dtype.is_numeric() == ("levels" in described):
        return None
    if "levels" in described:
        inside = values.cast(pl.String).is_in(described["levels"])
    elif described["least"] is None:
        inside = values != values
    else:
        inside = values.is_between(described["least"], described["most"])
    return inside.fill_null(described["missing"]).to_numpy()
