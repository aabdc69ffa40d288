"""A feature's values as small integers, which is how bins and bands count them."""

import numpy as np
import polars as pl

from insurance_monitor.arrays import Ints, blocks
from insurance_monitor.errors import InputError


def labelled(feature: str, labels: list[str], codes: Ints) -> pl.Series:
    kind = pl.Enum(labels)
    return pl.Series(codes).cast(pl.Series(dtype=kind).to_physical().dtype).cat.to(kind).alias(feature)


def place_numbers(numbers: np.ndarray, cuts: list[float]) -> Ints:
    """The number of cuts at or below each value. NaN goes one past the last band."""
    codes = np.isnan(numbers) * np.int16(len(cuts) + 1)
    for at in blocks(len(numbers)):
        for cut in np.array(cuts, numbers.dtype):
            codes[at] += numbers[at] >= cut
    return codes


def as_levels(values: pl.Series, width: type[pl.DataType] = pl.Int64) -> tuple[list[str], Ints]:
    """Level names, and each row's number among them. A null is one past the last."""
    if values.dtype.is_nested() or values.dtype.is_temporal() or values.dtype == pl.Object:
        raise InputError(
            f"'{values.name}' is {values.dtype.base_type()}. Only numbers and text can be banded."
        )
    values = values.alias("level")  # polars would read a name such as ^a.*$ as a pattern
    if not isinstance(values.dtype, pl.Enum):
        values = values.cast(pl.String)
        values = values.cast(pl.Enum(values.unique().drop_nulls().sort()))
    assert isinstance(values.dtype, pl.Enum)
    names = values.dtype.categories.to_list()
    return names, values.to_physical().cast(width).fill_null(len(names)).to_numpy()
