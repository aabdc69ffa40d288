"""Two ways in which claims are not independent draws from a smooth distribution."""

import numpy as np

from insurance_monitor.arrays import Flags, Floats, Ints

# Judgements: an amount that this share and this number of claims have in common is no coincidence.
POINT_MASS_SHARE = 0.01
POINT_MASS_CLAIMS = 10
# Derived: even at 0.3 claims a year, fewer than 1 cover in 50,000 has this many by Poisson chance.
CLUSTER_CLAIMS = 5


def point_masses(amounts: Floats, weights: Floats | None = None) -> Floats:
    """The amounts that many claims share exactly, such as a limit or a fixed benefit, commonest first.

    >>> point_masses(np.r_[np.arange(100.0), [250] * 12, [500] * 30]).tolist()
    [500.0, 250.0]
    """
    distinct, place = np.unique(amounts, return_inverse=True)
    mass = np.bincount(place, weights)
    common = np.flatnonzero(mass >= max(POINT_MASS_CLAIMS, POINT_MASS_SHARE * mass.sum()))
    return distinct[common[np.argsort(-mass[common], kind="stable")]]


def in_cluster(cover: Ints) -> Flags:
    """Whether each claim is one of a cluster: five or more on one cover, which are not independent evidence."""
    return np.bincount(cover)[cover] >= CLUSTER_CLAIMS


def cap_clusters(cover: Ints, weights: Floats) -> Floats:
    """Each claim's weight, scaled down so that no cluster counts for more than the smallest would.

    >>> cap_clusters(np.array([0] + [1] * 10), np.ones(11))[:3].tolist()
    [1.0, 0.5, 0.5]
    """
    return weights * np.minimum(CLUSTER_CLAIMS / np.bincount(cover, weights)[cover], 1)
