"""Every kind of target in one form: tallies that add up over rows, and scores of unit variance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from insurance_monitor.arrays import Floats, Ints
from insurance_monitor.config.section import suggest
from insurance_monitor.development.large_losses import large_loss_cap
from insurance_monitor.errors import InputError, TooLittleDataError
from insurance_monitor.metrics import mid_ranks

Kind = Literal["frequency", "binary", "ordered", "classes", "amount"]
HELD_OUT = 0.3  # a judgement, as is the 10% to 70% within which whole periods may miss it
MOST_CLASSES = 50  # a size cap


@dataclass(frozen=True)
class Outcome:
    """What features are banded against.

    Attributes:
        values: Each row's count or amount, or its number among ``classes``.
        later: Whether each row is held out.
    """

    kind: Kind
    values: Floats
    weights: Floats
    later: NDArray[np.bool_]
    classes: tuple[str, ...] = ()

    @classmethod
    def of(cls, y: Any, kind: Kind = "frequency", exposure: Any = None, time: Any = None) -> Self:
        """Holds out the latest 30% of exposure by ``time``, or a seeded 30% of rows without two periods."""
        if kind not in get_args(Kind):
            raise InputError(f"'{kind}' is not a kind of target. {suggest(str(kind), list(get_args(Kind)))}")
        target = _column("y", y)
        if exposure is not None and kind not in ("frequency", "amount"):
            raise InputError(f"A {kind} target takes no exposure. Leave it out, or band the frequency.")
        weights = np.ones(len(target))
        if exposure is not None:
            weights = _numbers(_column("exposure", exposure, len(target)), least=0)
        if weights.sum() <= 0:
            raise TooLittleDataError("There is no exposure to band: give at least one row that has some.")
        later = _later(None if time is None else _column("time", time, len(target)), weights)
        if kind in ("frequency", "amount"):
            return cls(kind, _numbers(target, 0 if kind == "frequency" else -np.inf), weights, later)
        if kind == "ordered" and not (target.dtype.is_numeric() or target.dtype == pl.Enum):
            raise InputError("An ordered target is numbers or an Enum, so that its order is known.")
        classes, most = target.unique().sort(), 2 if kind == "binary" else MOST_CLASSES
        if len(classes) > most:
            raise InputError(f"y has {len(classes):,} values, and a {kind} target has at most {most}.")
        numbers = classes.search_sorted(target).cast(pl.Float64).to_numpy()
        return cls(kind, numbers, weights, later, tuple(classes.cast(pl.String)))

    def tally(self, codes: Ints, size: int) -> tuple[Floats, Floats]:
        """By group and period: the weight, and the count of each class or the total, capped and uncapped."""
        if self.classes:
            width = 2 * len(self.classes)
            counts = np.bincount(codes * width + self._class_in_period, minlength=size * width)
            counts = counts.reshape(size, 2, -1)
            return counts.sum(axis=2).astype(np.float64), counts.astype(np.float64)
        cell, (rows, capped) = 2 * codes + self.later, self._nonzero
        totals = [np.bincount(cell[rows], each, 2 * size) for each in (capped, self.values[rows])]
        weights = np.bincount(cell, self.weights, 2 * size).astype(np.float64)
        return weights.reshape(size, 2), np.stack(totals, axis=1, dtype=np.float64).reshape(size, 2, 2)

    @cached_property
    def loadings(self) -> Floats:
        """Turns tallies into scores whose variance, if the feature has no effect, is the group's weight.

        Σ |score|² / weight is then Pearson's (1900) χ² for counts and classes, and Kruskal and Wallis's
        (1952) H for ordered classes. Counts that vary more than Poisson ones are scaled down to match.
        """
        if self.classes:
            shares = np.bincount(self.values.astype(np.intp)) / len(self.values)
            if self.kind == "classes":
                return np.diag(shares**-0.5)
            scores = mid_ranks(shares)
            return scores[:, None] / np.sqrt(shares @ (scores - 0.5) ** 2 or 1.0)
        rows, values = self._nonzero
        mean = values.sum() / self.weights.sum()
        residuals = -mean * self.weights
        residuals[rows] += values
        variance = max(np.square(residuals).sum() / self.weights.sum(), mean * (self.kind == "frequency"))
        return np.array([[(variance or 1.0) ** -0.5], [0.0]])

    def rate(self, weight: float, totals: Floats) -> float | dict[str, float]:
        """A group's mean, with ordered classes numbered from 0, or its share of each unordered class."""
        if self.kind == "classes":
            return dict(zip(self.classes, (totals / weight).tolist(), strict=True))
        return float((totals @ np.arange(len(totals)) if self.classes else totals[1]) / weight)

    @cached_property
    def _class_in_period(self) -> Ints:
        return self.values.astype(np.intp) + len(self.classes) * self.later

    @cached_property
    def _nonzero(self) -> tuple[Ints, Floats]:
        """Amounts are capped, so that one large claim cannot draw a band round itself."""
        rows = np.flatnonzero(self.values)
        values = self.values[rows]
        if self.kind == "amount":
            cap = large_loss_cap(values)
            values = np.clip(values, -cap, cap)
        return rows, values


def _column(name: str, given: Any, rows: int | None = None) -> pl.Series:
    if not isinstance(given, pl.Series) and np.ndim(given) != 1:
        raise InputError(f"{name} must be one column with a value for each row.")
    column = pl.Series(name, given, strict=False)
    if rows is not None and len(column) != rows:
        raise InputError(f"{name} has {len(column):,} rows and y has {rows:,}. Give columns of one length.")
    if bad := column.null_count() + (int((~column.is_finite()).sum()) if column.dtype.is_float() else 0):
        raise InputError(f"{name} has {bad:,} missing or infinite values: leave those rows out.")
    return column


def _numbers(column: pl.Series, least: float) -> Floats:
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise InputError(f"{column.name} holds {column.dtype.base_type()} values. Give numbers.")
    numbers = column.cast(pl.Float64).to_numpy()
    if (numbers < least).any():
        raise InputError(f"{column.name} must be {least:g} or more, not {numbers.min():g}.")
    return numbers


def _later(time: pl.Series | None, weights: Floats) -> NDArray[np.bool_]:
    if time is not None:
        period = (time.rle_id() if time.is_sorted() else time.rank("dense") - 1).to_numpy()
        left = 1 - np.cumsum(np.bincount(period, weights)) / weights.sum()
        last = int(np.abs(left - HELD_OUT).argmin())
        if 0.1 <= left[last] <= 0.7:
            return period > last
    return np.random.default_rng(0).random(len(weights)) < HELD_OUT
