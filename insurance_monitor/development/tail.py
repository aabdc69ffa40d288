"""Development beyond the oldest age: from the claims still to settle, or from a curve through the later factors."""

import numpy as np

from insurance_monitor.arrays import Floats, divide
from insurance_monitor.development.factors import Factors
from insurance_monitor.development.triangle import Triangle

# A judgement: a tail is an extrapolation, so its standard error is set at this share of the development it adds.
TAIL_ERROR = 0.5
FEWEST_STEPS = 3  # derived: a curve with two parameters needs a third point to test it
HALF_LIVES_FOLLOWED = 12  # a size cap

# Judgements: however short the history, a half-life may be this many months. Its prior is half the longest
# allowed, give or take a factor of two.
LONGEST_AT_FIRST, HALF_LIFE_SPREAD = 12, np.log(2)
FEWEST_SETTLED = 30  # a judgement: the closures from which the movement on each can be told


def expected_tail(factors: Factors, start: int, step: int, closed: Triangle | None) -> Floats:
    """The smaller of the two extrapolations: amounts stop moving when claims close, and may do so sooner."""
    curve, settling = (
        fit_curve(factors, start, step=step),
        _run_off(factors, start, closed) if closed else None,
    )
    if settling is None or not len(curve):
        return curve if settling is None else settling
    return min(curve, settling, key=lambda each: abs(np.log(each).sum()))


def _run_off(factors: Factors, start: int, closed: Triangle) -> Floats | None:
    """Factors from step ``start``, if each claim still to settle moves as much as the later ones have.

    This is the operational time of Reid (1978). The movement m on each closure is shrunk by
    m² / (m² + its variance). ``closed`` has each origin's ultimate number of claims as its exposure. The
    result is None if it shows too few closures.
    """
    assert closed.exposure is not None
    steps, counted = np.arange(start // 2, len(factors.values)), factors.used & closed.links
    unsettled = np.where(counted, closed.exposure[:, None] - closed.values[:, :-1], 0).clip(0).sum(axis=0)
    closing = np.where(counted, np.diff(closed.values, axis=1), 0).sum(axis=0)
    if start < 2 or closing[steps].sum() < FEWEST_SETTLED or not factors.after[start - 1] > 0:
        return None
    movement = (factors.after - factors.before)[steps].sum()
    noise = np.nansum((factors.variances * factors.before**2)[steps])
    each = movement * divide(movement**2, movement**2 + noise) / closing[steps].sum()
    # The last step's own origins are few, so what they stood at, and had left, is taken with the steps before.
    late = slice(start // 2, start)
    growth = np.cumprod(factors.values[late][::-1])[::-1]
    staying = np.cumprod((1 - divide(closing, unsettled).clip(0, 1))[late][::-1])[::-1]
    to_come = each * divide((unsettled[late] * staying).sum(), (factors.before[late] * growth).sum())
    rate = np.clip(divide(closing[steps].sum(), unsettled[steps].sum()), 0.01, 0.99)
    ahead = np.arange(int(HALF_LIVES_FOLLOWED * np.log(0.5) / np.log1p(-rate)) + 2)
    path = 1 + max(float(to_come), -0.5) * (1 - (1 - rate) ** ahead)
    return path[1:] / path[:-1]


def fit_curve(factors: Factors, start: int | None = None, *, step: int | None = None) -> Floats:
    """Factors 1 + a rᵏ from step ``start`` (by default the first unobserved) until they die away.

    The curve matches the total and the mean age of the movement in the later half of the steps before
    ``start``, which is the quasi-Poisson fit. Unlike a regression on log(f − 1), it allows factors at or
    below 1. The result is empty if that movement is within two standard errors of nothing.

    Given the months in a ``step``, the curve leans on priors: its half-life is the posterior mean on the log
    scale, and its level is shrunk by its noise.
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
    longest = max(size / 3, 1, LONGEST_AT_FIRST / step if step else 0)
    half_lives = np.geomspace(0.1, longest, 400)
    since = steps - steps[0]
    shapes = volume * 0.5 ** (since / half_lives[:, None])
    mean_ages = (shapes * since).sum(axis=1) / shapes.sum(axis=1)
    mean_age, total = (movement * since).sum() / movement.sum(), movement.sum()
    half_life = np.interp(mean_age, mean_ages, half_lives)
    if step:
        variance = np.nansum(factors.variances[steps] * (volume * (since - mean_age) / total) ** 2) + 1e-6
        surprise = np.log(half_lives / (longest / 2)) / HALF_LIFE_SPREAD
        misfit = (mean_ages - mean_age) ** 2 / variance + surprise**2
        half_life = np.exp(np.average(np.log(half_lives), weights=np.exp((misfit.min() - misfit) / 2)))
        total *= total**2 / (total**2 + noise**2)
    level = total / (volume * 0.5 ** (since / half_life)).sum()
    ahead = start - steps[0] + np.arange(int(HALF_LIVES_FOLLOWED * half_life) + 1)
    return np.maximum(1 + level * 0.5 ** (ahead / half_life), 0.5)
