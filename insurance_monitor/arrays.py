"""The NumPy types that the statistics pass around, and the arithmetic that they all need."""

from datetime import date
from functools import partial
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from pydantic import GetPydanticSchema
from pydantic_core.core_schema import no_info_plain_validator_function


def _read_as(dtype: type) -> GetPydanticSchema:
    """Lets a result that holds arrays be read back from JSON."""
    return GetPydanticSchema(lambda *_: no_info_plain_validator_function(partial(np.asarray, dtype=dtype)))


Floats = Annotated[NDArray[np.float64], _read_as(np.float64)]
Flags = Annotated[NDArray[np.bool_], _read_as(np.bool_)]
Ints = NDArray[np.signedinteger]
EPOCH = date(1970, 1, 1)
BLOCK = 2**16  # a size cap: the rows whose working arrays fit in a processor's cache


def blocks(rows: int, size: int = BLOCK) -> list[slice]:
    """On millions of rows, fresh memory costs more than the arithmetic. A block's is used again by the next."""
    return [slice(first, first + size) for first in range(0, rows, size)]


def days(dates: pl.Series) -> Ints:
    """Days since 1970."""
    return dates.to_physical().to_numpy()


def day_number(day: date) -> int:
    return (day - EPOCH).days


def divide(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> Floats:
    """``top / bottom``, or ``otherwise`` where ``bottom`` is zero."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=out, where=np.not_equal(bottom, 0))


def tally(row: Ints, column: Ints, weights: Floats | None, shape: tuple[int, int]) -> Floats:
    """A table of summed weights, the same on any number of threads."""
    cells = np.zeros(size := shape[0] * shape[1])
    for at in blocks(len(row), max(BLOCK, 4 * size)):
        cell = row[at].astype(np.intp) * shape[1] + column[at]
        cells += np.bincount(cell, None if weights is None else weights[at], size)
    return cells.reshape(shape)


def increments(values: Floats, firsts: Flags) -> Floats:
    """From running totals, which start afresh at the ``firsts``, to the movements that made them."""
    movements = np.empty(len(values))
    np.subtract(values[1:], values[:-1], out=movements[1:])
    np.copyto(movements, values, where=firsts)
    return movements


def starts_of_runs(values: np.ndarray) -> Flags:
    """Whether each differs from the one before."""
    return np.append(np.ones(len(values[:1]), bool), values[1:] != values[:-1])


def from_each(values: np.ndarray) -> np.ndarray:
    """Along the last axis, the total from each place to the end."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def sum_by(step: int, values: Floats, axis: int = 0) -> Floats:
    """Totals of each ``step`` entries, such as of months by year."""
    return np.add.reduceat(values, np.arange(0, values.shape[axis], step), axis=axis)


def or_none(values: ArrayLike) -> Any:
    """Plain numbers or nested lists of them, with None for what is unknown or unbounded."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()


def systematic_sample(weights: Floats, most: int, seed: int = 0) -> tuple[Ints, Floats]:
    """Up to ``most`` rows in proportion to their weights, and the sampling weight of each (Madow, 1949).

    One mark falls at random in each equal stretch of the total, so no cycle in the rows can bias the sample.
    """
    if len(weights) <= most:
        return np.arange(len(weights)), np.ones(len(weights))
    spacing = weights.sum() / most
    marks = (np.arange(most) + np.random.default_rng(seed).random(most)) * spacing
    rows = np.searchsorted(np.cumsum(weights), marks).clip(max=len(weights) - 1)
    firsts = np.flatnonzero(np.diff(rows, prepend=-1))
    return rows[firsts], np.diff(firsts, append=most) * spacing / weights[rows[firsts]]


def spread_rows(first: int, stop: int, most: int) -> Ints:
    """A systematic sample of equal rows."""
    if stop - first <= most:
        return np.arange(first, stop)
    bounds = np.linspace(first, stop, most + 1).astype(np.intp)
    return bounds[:-1] + (np.random.default_rng(0).random(most) * np.diff(bounds)).astype(np.intp)
