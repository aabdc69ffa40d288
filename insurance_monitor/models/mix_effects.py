"""Tells a repricing from a change in the mix of something that the listed features do not explain."""

import numpy as np
from scipy.special import stdtrit

from insurance_monitor.arrays import Floats, Ints, divide

P_VALUE = 1e-9  # derived: about one false find in 10,000 books of 20 features and 5,000 start dates
QUANTILES = np.linspace(0.05, 0.95, 19)


def holds_across_dates(moved: Floats, residuals: Floats, day: Ints, cut: int, search: float) -> bool:
    """Covers that start together, as a fleet's do, are alike, so the start dates are the sample.

    Each ``day`` gives the slope of its residuals on the change, which should be higher by 1 from the ``cut``.
    This is Student's test on those slopes. ``search`` is added to the bar on t², and is 2 log(candidates)
    for each split that was chosen to fit these rows (Foster and George, 1994).
    """
    sizes = np.bincount(day, moved**2)
    slopes = divide(np.bincount(day, moved * (residuals - residuals.mean())), sizes)
    weights = divide(sizes, np.bincount(day))
    sides = [(slopes[each], weights[each]) for each in (slice(cut), slice(cut, None))]
    sides = [(each[weight > 0], weight[weight > 0]) for each, weight in sides]
    freedom = sum(len(each) - 1 for each, _ in sides)
    if freedom < 2 or not all(len(each) for each, _ in sides):
        return False
    # Successive differences leave out a gradual index.
    variance = (
        sum((np.diff(each) ** 2 / (1 / weight[1:] + 1 / weight[:-1])).sum() for each, weight in sides)
        / freedom
    )
    before, now = (np.average(each, weights=weight) for each, weight in sides)
    bar = stdtrit(freedom, P_VALUE) ** 2 + search
    return bool(
        now - before > max(0.5, np.sqrt(bar * variance * sum(1 / weight.sum() for _, weight in sides)))
    )


def moves_alike(before: Floats, after: Floats) -> bool:
    """A rebase moves every quantile alike, or further than policies differ. A change in an unlisted mix does not."""
    moves = np.quantile(after, QUANTILES) - np.quantile(before, QUANTILES)
    move, scatter = np.median(moves), np.diff(before).std()
    return bool(abs(move) >= 3 * min(np.quantile(np.abs(moves - move), 0.8), scatter))  # a judgement
