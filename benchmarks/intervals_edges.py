"""Do intervals hold where many simulated claims share one amount, and where few rows calibrate them?

With few rows, coverage is worked out exactly from the simulated truth, and averaged over calibration samples.
"""

import numpy as np
from scipy.special import ndtr

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.deciles import decile_coverage
from insurance_monitor.conformal import ConformalIntervals

POINT_MASSES = {"Claims": TEXT, "Lowest decile at 90%": ".1%", "At 99%": ".1%"}
THIN = {
    "Zeros": ".0%",
    "Level": ".0%",
    "Calibration rows": ",d",
    "Coverage": ".2%",
    "Worst decile's error, points": ".1f",
}
LOG_SD = 1.2
# The chance of a claim, the level, and the numbers of calibration rows.
THIN_CASES = [(1, 0.9, (19, 49, 99, 199, 499, 1_999)), (1, 0.99, (199, 1_999)), (0.05, 0.99, (499, 1_999))]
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


def deciles(case, seed, test_rows):
    rng = np.random.default_rng(seed)
    (predicted, amounts), (new, outcomes) = claims(case, 5_000, rng), claims(case, test_rows, rng)
    fitted = ConformalIntervals(target="severity")
    fitted.calibrate(None, amounts, predictions=predicted)
    frames = [fitted.intervals(None, level, predictions=new) for level in (0.9, 0.99)]
    return [decile_coverage(new, outcomes, *each["lower", "upper"].to_numpy().T) for each in frames]


def coverage(rows, chance, level, rng):
    """Lognormal amounts, each occurring with a chance that averages ``chance``.

    Gives the coverage and the worst decile's error.
    """

    def risks(size):
        risk = np.sort(rng.lognormal(-0.125, 0.5, size))
        return (np.minimum(chance * risk, 1), np.ones(size)) if chance < 1 else (np.ones(size), risk)

    happens, size = risks(rows)
    outcome = (rng.random(rows) < happens) * size * rng.lognormal(0, LOG_SD, rows)
    fitted = ConformalIntervals().calibrate(None, outcome, predictions=happens * size)
    happens, size = risks(1_000)
    lower, _, upper = fitted.intervals(level=level, predictions=happens * size).to_numpy().T
    below, within = (ndtr(np.log(np.maximum(end, 1e-300) / size) / LOG_SD) for end in (lower, upper))
    by_decile = (happens * (within - below) + (1 - happens) * (lower == 0)).reshape(10, -1).mean(axis=1)
    return by_decile.mean(), 100 * np.abs(by_decile - level).max()


def run(smoke: bool) -> list[Table]:
    seeds, test_rows, repeats = (1, 1_000, 2) if smoke else (5, 200_000, 1_000)
    masses = [
        [name, *np.min([deciles(case, seed, test_rows) for seed in range(seeds)], axis=2).mean(axis=0)]
        for name, case in CASES.items()
    ]
    rng = np.random.default_rng(0)
    thin = [
        [1 - chance, level, rows, *np.mean([coverage(rows, chance, level, rng) for _ in range(repeats)], 0)]
        for chance, level, sizes in THIN_CASES
        for rows in sizes
    ]
    return [Table("point_masses", POINT_MASSES, masses), Table("thin", THIN, thin)]
