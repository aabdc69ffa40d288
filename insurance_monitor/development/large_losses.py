"""Large losses: where they begin, and what is still to come above that size."""

import numpy as np

from insurance_monitor.arrays import Floats, divide, sum_by
from insurance_monitor.development.aggregation import Movements
from insurance_monitor.development.projection import Projection

# A cap: in a load, the largest claim counts at most this many times the next. In a Pareto tail of index 2,
# one book in nine has a claim that it trims.
LARGEST_GAP = 3.0
# Size caps: the powers tried. A judgement: the number of large claims at which a book's own power gets half weight.
POWERS, PRIOR_CLAIMS = np.linspace(0.5, 4, 36), 10


def large_loss_cap(amounts: Floats) -> float:
    """The size that the largest √n / 2 of n claims exceed.

    Their share goes to nothing as n grows, so the capped mean tends to the true one,
    while their number grows enough to estimate a load from. The half is a judgement.

    >>> large_loss_cap(np.arange(101.0))
    95.0
    """
    sizes = np.abs(amounts[amounts != 0])
    below = len(sizes) - 1 - int(np.sqrt(len(sizes)) / 2)
    return float(np.partition(sizes, below)[below]) if len(sizes) else 0.0


def selected_cap(amounts: Floats) -> float:
    """That size to two figures, so that it is no claim's own amount and seldom moves."""
    return float(f"{large_loss_cap(amounts):.2g}")


def spread_excess(amounts: Floats, cap: float) -> Floats:
    """Each claim's part above the cap, as far as it may be spread over other claims.

    >>> spread_excess(np.array([5.0, 20.0, 1e8]), 10.0).tolist()
    [0.0, 10.0, 50.0]
    """
    limit = max(LARGEST_GAP * np.partition(np.abs(amounts), -2)[-2], cap) if len(amounts) > 1 else cap
    return amounts.clip(-limit, limit) - amounts.clip(-cap, cap)


def excess_to_come(capped: Projection, excess: Floats, layer: Movements) -> tuple[Floats, Floats]:
    """Each year's (1 − pᵞ) × load × capped ultimate, and its compound Poisson standard error.

    The load is all years' ``excess`` over Σ pᵞ × capped ultimate (Werner and Modlin, 2016, chapter 6). Large
    losses show late, so they follow the capped share p to a power γ. That is fitted on a ``layer`` just above
    the cap, in which no claim counts for more than any other.
    """
    large = np.count_nonzero(excess)
    power = 1 + (_power(capped, layer) - 1) * large / (large + PRIOR_CLAIMS)
    due = divide(
        sum_by(12, capped.expected * capped.emerged.clip(0) ** power), sum_by(12, capped.expected), 1.0
    )
    base = capped.ultimates.clip(0)
    to_come = divide((1 - due) * base, (due * base).sum()) * (capped.shares != 1)
    variance = np.square(excess).sum() * (np.abs(to_come) + to_come**2)
    return to_come * max(excess.sum(), 0), np.sqrt(variance)


def _power(capped: Projection, layer: Movements) -> float:
    """The power at which today's layer, run back along the pattern, adds up to what its history did."""
    month = np.arange(len(layer.reported))
    age = np.arange(layer.last + 1) - month[:, None]
    valued = (age >= 0) & layer.known[: layer.last + 1]
    share = capped.pattern.at(age + 0.5 - (layer.step - 1) / 2).clip(0)
    back = (divide(share, share[:, -1:]) * valued).clip(0, 2)
    history = layer.cumulative[:, : layer.last + 1]
    misfit = [abs((history[:, -1:] * back**power - history * valued).sum()) for power in POWERS]
    return float(POWERS[np.argmin(misfit)])
