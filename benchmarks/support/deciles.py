"""Coverage by decile of prediction."""

import numpy as np


def decile_coverage(prediction, outcome, lower, upper):
    """Counted here, not by the product, so that every method is scored alike."""
    inside = (lower <= outcome) & (outcome <= upper)
    return np.array(
        [part.mean() for part in np.array_split(inside[np.argsort(prediction, kind="stable")], 10)]
    )
