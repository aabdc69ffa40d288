"""The NumPy types that the statistics pass around, and dates as the integers they count with."""

from datetime import date

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger]
Flags = NDArray[np.bool_]
EPOCH = date(1970, 1, 1)


def days(dates: pl.Series) -> Ints:
    """Days since 1970."""
    return dates.to_physical().to_numpy()


def day_number(day: date) -> int:
    return (day - EPOCH).days
