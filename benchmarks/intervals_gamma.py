"""Do 90% intervals hold in every decile of the gamma benchmark, and how wide are they?

The first three figures are for seed 42 and its 10,000 test rows. The last two are means over seeds from 42
up, each with 400,000 fresh test rows.
"""

from datetime import date

import numpy as np
import polars as pl
from scipy.special import gammaincinv

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.deciles import decile_coverage
from benchmarks.support.gamma import gamma_book, gamma_model, gamma_truth
from benchmarks.support.interval_methods import ours, peers
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.experience import Experience

METHODS = {
    "Method": TEXT,
    "One seed: coverage": ".1%",
    "Top decile": ".1%",
    "Width against parametric": "+.1%",
    "Mean: worst decile's error, points": ".2f",
    "Its standard error": ".2f",
    "Mean width against parametric": "+.1%",
}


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


def methods():
    return {
        "**Default**, with `fit`": ours(),
        "**Default**, in a run": monthly,
        "Default, calibration rows alone": ours(fit=False),
        **{f"`{name}`": ours(method=name) for name in ("split", "locally_weighted", "parametric")},
        **peers(),
        "True quantiles, conformalised: the floor": true_quantiles,
    }


def measure(seed, compared, trees, fresh_rows):
    """For each method, (decile coverage, mean width) on the small test set and on the large one."""
    X, y = gamma_book(50_000, seed)
    model = gamma_model(X, y, trees)
    tests = [(X[40_000:], y[40_000:]), gamma_book(fresh_rows, seed + 1_000)]
    predictions = [model.predict(features) for features, _ in tests]
    for name, method in compared.items():
        bounds = method(model, (X[:30_000], y[:30_000]), (X[30_000:40_000], y[30_000:40_000]))
        ends = [bounds(features, 0.9) for features, _ in tests]
        yield (
            name,
            [
                (decile_coverage(predicted, losses, lower, upper), np.mean(upper - lower))
                for predicted, (_, losses), (lower, upper) in zip(predictions, tests, ends, strict=True)
            ],
        )


def run(smoke: bool) -> list[Table]:
    seeds, *sizes = (1, 20, 1_000) if smoke else (10, 500, 400_000)
    compared, rows = methods(), []
    runs = [dict(measure(42 + n, compared, *sizes)) for n in range(seeds)]
    for name in compared:
        (deciles, width), (_, parametric) = runs[0][name][0], runs[0]["`parametric`"][0]
        worst = [100 * np.abs(each[name][1][0] - 0.9).max() for each in runs]
        narrower = np.mean([each[name][1][1] / each["`parametric`"][1][1] - 1 for each in runs])
        first = deciles.mean(), deciles[-1], width / parametric - 1
        rows.append([name, *first, np.mean(worst), np.std(worst) / seeds**0.5, narrower])
    return [Table("methods", METHODS, rows)]
