"""Does fitting the default's distribution on the rows that it ranks cost any coverage?

    python benchmarks/intervals_thin.py [REPEATS]

Coverage is worked out exactly from the simulated truth, and averaged over repeated calibration samples. A split
conformal interval would cover ⌈(n + 1) × level⌉ / (n + 1) on average.
"""

import sys

import numpy as np
from intervals_books import print_table
from scipy.special import ndtr

from insurance_monitor.conformal import ConformalIntervals
from insurance_monitor.conformal.ranks import conformal_rank

LOG_SD = 1.2


def coverage(rows, chance, level, rng):
    """Lognormal amounts, each occurring with a chance that averages ``chance``."""

    def risks(size):
        risk = rng.lognormal(-0.125, 0.5, size)
        return (np.minimum(chance * risk, 1), np.ones(size)) if chance < 1 else (np.ones(size), risk)

    happens, size = risks(rows)
    outcome = (rng.random(rows) < happens) * size * rng.lognormal(0, LOG_SD, rows)
    fitted = ConformalIntervals().calibrate(None, outcome, predictions=happens * size)
    happens, size = risks(1_000)
    lower, _, upper = fitted.intervals(level=level, predictions=happens * size).to_numpy().T
    below, within = (ndtr(np.log(np.maximum(end, 1e-300) / size) / LOG_SD) for end in (lower, upper))
    return np.mean(happens * (within - below) + (1 - happens) * (lower == 0))


if __name__ == "__main__":
    repeats, rng, table = int(sys.argv[1]) if sys.argv[1:] else 1_000, np.random.default_rng(0), []
    for chance, level, sizes in [
        (1, 0.9, (19, 49, 199, 1_999)),
        (1, 0.99, (199, 1_999)),
        (0.05, 0.99, (499, 1_999)),
    ]:
        for rows in sizes:
            found = [coverage(rows, chance, level, rng) for _ in range(repeats)]
            exact = conformal_rank(rows, level) / (rows + 1)
            measured = f"{np.mean(found):.2%} ± {100 * np.std(found) / repeats**0.5:.2f}"
            table.append([f"{1 - chance:.0%}", f"{rows:,}", f"{exact:.0%}", measured])
    print_table(["Zeros", "Calibration rows", "Exact", "Measured"], table)
