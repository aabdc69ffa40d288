"""Development beyond the oldest age, from a curve through the later factors."""

import numpy as np

from insurance_monitor.arrays import Floats
from insurance_monitor.development.factors import Factors

# A judgement: a tail is an extrapolation, so its standard error is set at this share of the development it adds.
TAIL_ERROR = 0.5
FEWEST_STEPS = 3  # derived: a curve with two parameters needs a third point to test it
HALF_LIVES_FOLLOWED = 12  # a size cap


def fit_curve(factors: Factors, start: int | None = None) -> Floats:
    """Factors 1 + a rᵏ from step ``start`` (by default the first unobserved) until they die away.

    The curve matches the total and the mean age of the movement in the later half of the steps before
    ``start``, which is the quasi-Poisson fit. Unlike a regression on log(f − 1), it allows factors at or
    below 1. The result is empty if that movement is within two standard errors of nothing.
    """
    size = len(factors.values)
    start = size if start is None else start
    steps = np.arange(max(0, min(start // 2, start - FEWEST_STEPS)), size)
    steps = steps[factors.before[steps] > 0]
    volume = factors.before[steps]
    movement = factors.after[steps] - volume
    noise = np.sqrt(np.nansum(factors.variances[steps] * volume**2))
    if len(steps) < 2 or abs(movement.sum()) <= max(2 * noise, 1e-9 * volume.sum()):
        return np.empty(0)

    # Decay slower than this cannot be told from none, and would extrapolate without limit.
    half_lives = np.geomspace(0.1, max(size / 3, 1), 400)
    since = steps - steps[0]
    shapes = volume * 0.5 ** (since / half_lives[:, None])
    mean_ages = (shapes * since).sum(axis=1) / shapes.sum(axis=1)
    half_life = np.interp((movement * since).sum() / movement.sum(), mean_ages, half_lives)
    level = movement.sum() / (volume * 0.5 ** (since / half_life)).sum()
    ahead = start - steps[0] + np.arange(int(HALF_LIVES_FOLLOWED * half_life) + 1)
    return np.maximum(1 + level * 0.5 ** (ahead / half_life), 0.5)
