"""The one rule for where a large loss begins, when the book sets none."""

import numpy as np

from insurance_monitor.arrays import Floats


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
