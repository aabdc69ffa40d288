"""Do severity intervals hold in every decile where many claims share one amount?

Usage: python benchmarks/intervals_heaps.py
"""

import numpy as np
from intervals_books import decile_coverage, print_table

from insurance_monitor.conformal import ConformalIntervals

CASES = {
    "A limit that 20% reach": lambda size, chance: np.minimum(size, 5_000),
    "A limit that 4% reach": lambda size, chance: np.minimum(size, 12_000),
    "Half at two fixed amounts": lambda size, chance: np.select(
        [chance < 0.3, chance < 0.5], [1_128, 1_204], size
    ),
    "85% at one fixed amount": lambda size, chance: np.where(chance < 0.85, 1_204, size),
    "All at one fixed amount": lambda size, chance: np.full(len(size), 1_204.0),
    "Rounded up to 500": lambda size, chance: np.ceil(size / 500) * 500,
}


def claims(case, rows, rng):
    predicted = 3_000 * rng.lognormal(0, 0.4, rows)
    return predicted, case(predicted * rng.gamma(0.8, 1.25, rows), rng.random(rows))


def deciles(case, seed):
    rng = np.random.default_rng(seed)
    (predicted, amounts), (new, outcomes) = claims(case, 5_000, rng), claims(case, 200_000, rng)
    fitted = ConformalIntervals(target="severity")
    fitted.calibrate(None, amounts, predictions=predicted)
    frames = [fitted.intervals(None, level, predictions=new) for level in (0.9, 0.99)]
    return [decile_coverage(new, outcomes, *each["lower", "upper"].to_numpy().T) for each in frames]


if __name__ == "__main__":
    rows = []
    for name, case in CASES.items():
        runs = np.array([deciles(case, seed) for seed in range(5)])
        cells = zip(runs.min(axis=2).mean(axis=0), runs.mean(axis=(0, 2)), strict=True)
        rows.append([name, *(f"{lowest:.1%}, {overall:.1%}" for lowest, overall in cells)])
    print_table(["Claims", "90%: lowest decile, overall", "99%"], rows)
