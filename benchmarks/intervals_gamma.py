"""Do 90% intervals hold in every decile of the gamma benchmark, and how wide are they?

    python benchmarks/intervals_gamma.py [SEEDS]

The first three figures are for seed 42 and its 10,000 test rows. The last two are means over seeds from 42
up, each with 400,000 fresh test rows.
"""

import sys
from datetime import date

import numpy as np
import polars as pl
from intervals_books import decile_coverage, gamma_book, gamma_model, gamma_truth, print_table
from intervals_rivals import PEERS, ours
from scipy.special import gammaincinv

from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.experience import Experience


def true_quantiles(model, training, calibration):
    """The floor for any conformal method: the truth, rescaled by the calibration rows' rank."""

    def quantile(X):
        mean, shape = gamma_truth(X)
        return mean / shape * gammaincinv(shape, 0.9)

    factor = np.sort(calibration[1] / quantile(calibration[0]))[9_000]
    return lambda X, level: (0, factor * quantile(X))


def monthly(model, training, calibration):
    """As a run sees it: three years of training rows and one to calibrate, each row a final claim."""
    X, y = (np.concatenate(pair) for pair in zip(training, calibration, strict=True))
    year = pl.Series(2020 + np.arange(len(y)) // 10_000)
    covers = pl.select(
        start_date=pl.date(year, 1, 1),
        end_date=pl.date(year, 12, 31),
        exposure=1.0,
        cost=pl.Series(model.predict(X)),
    )
    claims = covers.with_row_index("cover").select("cover", accident_date="end_date", report_date="end_date")
    positions = claims.select(claim="cover", valuation_date="report_date", open=False, incurred=pl.Series(y))
    features = pl.DataFrame(X).cast(pl.Float32)
    book = Experience(date(2023, 12, 31), covers, features, claims, positions, dated=False, final=True)
    development = develop_book(book)
    targets, _ = develop_targets(book, development, development.settings, [2023], trend_to=date(2024, 6, 30))
    fitted = calibrate_book(book, targets, IntervalSettings())

    def bounds(X, level):
        rows = pl.DataFrame({"cost": model.predict(X), "exposure": 1.0})
        return fitted.intervals(rows, "cost", level)["lower", "upper"].to_numpy().T

    return bounds


METHODS = {
    "parametric": ours(method="parametric"),
    "split": ours(method="split"),
    "locally_weighted": ours(method="locally_weighted"),
    "**distributional**": ours(),
    "distributional, in a monthly run": monthly,
    "distributional, without `fit`": ours(fit=False),
    **PEERS,
    "true quantiles, conformalised": true_quantiles,
}


def measure(seed):
    """For each method, (decile coverage, mean width) on the small test set and on the large one."""
    X, y = gamma_book(50_000, seed)
    model = gamma_model(X, y)
    tests = [(X[40_000:], y[40_000:]), gamma_book(400_000, seed + 1_000)]
    predictions = [model.predict(features) for features, _ in tests]
    for name, method in METHODS.items():
        bounds = method(model, (X[:30_000], y[:30_000]), (X[30_000:40_000], y[30_000:40_000]))
        ends = [bounds(features, 0.9) for features, _ in tests]
        yield (
            name,
            [
                (decile_coverage(predicted, losses, lower, upper), np.mean(upper - lower))
                for predicted, (_, losses), (lower, upper) in zip(predictions, tests, ends, strict=True)
            ],
        )


if __name__ == "__main__":
    runs = [dict(measure(42 + n)) for n in range(int(sys.argv[1]) if sys.argv[1:] else 10)]
    rows = []
    for name in METHODS:
        deciles, width = runs[0][name][0]
        worst = [100 * np.abs(run[name][1][0] - 0.9).max() for run in runs]
        narrower = np.mean([run[name][1][1] / run["parametric"][1][1] - 1 for run in runs])
        first = (
            f"{deciles.mean():.1%}",
            f"{deciles[-1]:.1%}",
            f"{width / runs[0]['parametric'][0][1] - 1:+.1%}",
        )
        rows.append(
            [
                name,
                *first,
                f"{np.mean(worst):.2f} ± {np.std(worst) / len(runs) ** 0.5:.2f}",
                f"{narrower:+.1%}",
            ]
        )
    header = ["Method", "Coverage", "Top decile", "Width against parametric"]
    print_table([*header, "Worst decile's error, points", "Width, all seeds"], rows)
