"""The sample of a large book that a model is fitted on."""

import numpy as np

from insurance_monitor.arrays import Flags, Floats, systematic_sample


def sampling_weights(claimed: Flags, exposure: Floats, most: tuple[int, int], seed: int = 0) -> Floats:
    """For up to ``most`` rows with and without a claim, the weights that keep every total unbiased; else zero.

    A claim-free row says little, and less the shorter it is, so it is drawn in proportion to exposure.
    """
    weights, size = np.zeros(len(claimed)), np.where(claimed, 1.0, exposure)
    for rows, cap in zip(map(np.flatnonzero, (claimed, ~claimed)), most, strict=True):
        drawn, weight = systematic_sample(size[rows], cap, seed)
        weights[rows[drawn]] = weight
    return weights
