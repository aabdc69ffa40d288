"""The best ways to cut a row of cells into bands."""

import numpy as np

from insurance_monitor.arrays import Floats

Cuts = tuple[int, ...]


def best_cuts(
    weights: Floats, scores: Floats, shares: Floats, min_share: float, max_bands: int, keep: int
) -> list[list[tuple[float, Cuts]]]:
    """For 2, 3, ... bands, the ``keep`` best gains and the first cell of each of their bands.

    The gain is Σ |S|² / W over bands, less that of one band, for total scores S and weights W. It adds up
    band by band, so the best cuts of the first j cells extend the best cuts of fewer (Fisher, 1958).
    """
    weight, share = (_between(each) for each in (weights, shares))
    allowed = (share >= min_share - 1e-12) & (weight > 0)
    squares = sum(np.square(_between(column)) for column in scores.T)
    gain = np.where(allowed, squares / np.where(allowed, weight, 1), -np.inf)  # [end, start] of a band
    if not allowed[-1, 0]:
        return []

    best, found = gain[:, :1], []  # [end, rank]
    steps: list[tuple[np.ndarray, np.ndarray]] = []
    for _ in range(1, min(max_bands, len(weights))):
        # Only the starts with the highest leaders can supply any of the best.
        starts = np.argsort(-(gain + best[:, 0]), axis=1, kind="stable")[:, :keep]
        options = (np.take_along_axis(gain, starts, 1)[:, :, None] + best[starts]).reshape(len(gain), -1)
        chosen = np.argsort(-options, axis=1, kind="stable")[:, :keep]
        steps.append((np.take_along_axis(starts, chosen // best.shape[1], 1), chosen % best.shape[1]))
        best = np.take_along_axis(options, chosen, 1)
        possible = range(np.isfinite(best[-1]).sum())
        found.append([(float(best[-1, rank] - gain[-1, 0]), _trace(steps, rank)) for rank in possible])
    return found


def _between(values: Floats) -> Floats:
    running = np.concatenate([[0], np.cumsum(values)])
    return running[:, None] - running


def _trace(steps: list[tuple[np.ndarray, np.ndarray]], rank: int) -> Cuts:
    end, cuts = -1, []
    for starts, ranks in reversed(steps):
        end, rank = starts[end, rank], ranks[end, rank]
        cuts.append(int(end))
    return (0, *reversed(cuts))
