"""How much of each period's outcome should have emerged by now, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.checks.drift.grid import divide, from_each


@dataclass(frozen=True)
class Pattern:
    """``share`` of the ultimate by period, oldest first; and the independent ``errors`` in it."""

    share: Floats
    errors: tuple[Floats, ...]


def development_pattern(values: Floats, promised: Floats | None, known_from: int) -> Pattern:
    """Volume-weighted chain ladder on a cumulative (period, age) square, or on its ratio to ``promised``.

    Each link's error is common to all periods younger than it. Development beyond the oldest age is unknown,
    so what the last third of ages showed counts as an error in every period.
    """
    size = len(values)
    period, age = np.ogrid[:size, : size - 1]
    observed = (period + age < size - 1) & (period + age >= known_from)
    growth, residuals, usable = _links(values, observed)
    if promised is not None:
        promised_growth, promised_residuals, _ = _links(promised, observed)
        growth, residuals = growth - promised_growth, residuals - promised_residuals
    pairs = ((values[:, 1:] != 0) & observed).sum(axis=0)
    variance = np.square(residuals).sum(axis=0) * divide(pairs, pairs - 1) + (pairs == 1) * growth**2 / 4
    growth, variance = growth * usable, variance * usable
    # An age at which nothing has ever emerged expects nothing.
    empty = (np.cumsum(usable) == 0) & (pairs > 0)
    share = np.append(np.exp(-from_each(growth)) * ~empty, 1.0)[::-1]
    ages = np.arange(size)[::-1]
    errors = [np.sqrt(variance[link]) * (ages <= link) for link in np.flatnonzero(variance > 1e-10)]
    tail = abs(growth[(2 * len(growth)) // 3 :].sum())
    return Pattern(share, (*errors, np.full(size, tail)))


def _links(cumulative: Floats, observed: np.ndarray) -> tuple[Floats, Floats, np.ndarray]:
    """Each link's log factor, each period's pull on it, and whether it can be estimated."""
    earlier, later = cumulative[:, :-1] * observed, cumulative[:, 1:] * observed
    start, end = earlier.sum(axis=0), later.sum(axis=0)
    usable = (start > 0) & (end > 0)
    growth = np.log(np.where(usable, divide(end, start), 1.0))
    return growth, divide(later, end) - divide(earlier, start), usable
