"""One feature's fitted bands: how values are placed in them, and their saved form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from insurance_monitor.arrays import Ints
from insurance_monitor.coding import as_levels, labelled, place_numbers
from insurance_monitor.documents import to_json
from insurance_monitor.errors import InputError

MISSING, WHOLE, PRESENT = "(missing)", "all", "(present)"


@dataclass(frozen=True)
class Band:
    """A band of numbers starts at ``lower``."""

    label: str
    exposure: float = 0.0
    share: float = 0.0
    rate: float | dict[str, float] = 0.0
    lower: float | None = None
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Banding:
    """Missing values have the last band of a feature that is split, and their own label even if none were seen.

    Attributes:
        association: With the target: Kendall's τ-c if that is ordered, and Cramér's V otherwise.
        unseen: The band of any level that no band lists.
    """

    feature: str
    numeric: bool
    bands: tuple[Band, ...]
    association: float = 0.0
    unseen: int = 0

    @property
    def is_split(self) -> bool:
        return len(self.bands) > 1

    @property
    def labels(self) -> list[str]:
        labels = [band.label for band in self.bands]
        return [*labels, MISSING] if self.is_split and labels[-1] != MISSING else labels

    @property
    def cuts(self) -> list[float]:
        return [band.lower for band in self.bands if band.lower is not None]

    def codes(self, values: pl.Series) -> Ints:
        """Each value's place in ``labels``."""
        if not self.is_split:
            return np.zeros(len(values), np.intp)
        missing = len(self.labels) - 1
        if values.null_count() == len(values):
            return np.full(len(values), missing)
        if values.dtype.is_numeric() != self.numeric:
            was = "numbers" if self.numeric else "levels"
            raise InputError(f"'{self.feature}' was banded as {was}, but is now {values.dtype.base_type()}.")
        if self.numeric:
            return place_numbers(as_numbers(values), self.cuts).astype(np.intp)
        names, codes = as_levels(values)
        place = {level: n for n, band in enumerate(self.bands) for level in band.levels}
        return np.array([*(place.get(name, self.unseen) for name in names), missing])[codes]

    def apply(self, values: pl.Series) -> pl.Series:
        """Each value's label, as an Enum with no nulls."""
        return labelled(self.feature, self.labels, self.codes(values))

    def to_json(self) -> dict[str, Any]:
        return to_json(self)

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> Self:
        try:
            bands = tuple(
                Band(
                    **{key: band[key] for key in ("label", "exposure", "share", "rate", "lower")},
                    levels=tuple(band["levels"]),
                )
                for band in document["bands"]
            )
            return cls(
                document["feature"], document["numeric"], bands, document["association"], document["unseen"]
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"These are not saved bands ({error!r}). Give what to_json wrote.") from None


def as_numbers(values: pl.Series) -> np.ndarray:
    """Nulls become NaN. Single precision is kept, since its 0.7 is below the 0.7 of double precision."""
    return (values if values.dtype == pl.Float32 else values.cast(pl.Float64)).to_numpy()
