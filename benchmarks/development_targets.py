"""Do 90% intervals calibrated at 12 months cover next year's true ultimates? The books are simulated."""

from datetime import date

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.experience import Targets, place_on_units
from insurance_monitor.simulation import Drift, Scenario, simulate

YEAR = 2023
COVERAGE = {
    "Case": TEXT,
    "Targets": TEXT,
    "Severity": ".1%",
    "Worst decile": ".1%",
    "Severity width": ",.0f",
    "Cost, 99%": ".2%",
    "Cost width": ",.0f",
}
CASES = {
    "short tail": {"tail": "short"},
    "long tail": {},
    "long tail, 7% inflation": {"inflation": 0.07},
    "long tail, reserves +30% from July 2022": {"drifts": (Drift("reserving", date(2022, 7, 1), 1.3),)},
}


def candidates(book):
    experience = book.experience(date(YEAR, 12, 31))
    units = experience.units([YEAR])
    claims = place_on_units(experience.latest, units).select("unit", draw=0, amount="incurred")
    yield "reported", Targets(units, claims)
    development = develop_book(experience)
    for method in ("factor", "mature", "completion"):
        settings = DevelopmentSettings(targets=method)
        use = date(YEAR + 1, 7, 1)
        yield method, develop_targets(experience, development, settings, [YEAR], trend_to=use)[0]
    yield "true, untrended", book.true_targets([YEAR])


def scores(book, targets):
    """Claim size and policy cost over their predictions, each with the prediction."""
    cover = targets.units["cover"].to_numpy()
    severity = book.policies["pred_severity"].to_numpy()[cover]
    cost = severity * book.policies["pred_frequency"].to_numpy()[cover] * targets.units["exposure"].to_numpy()
    severity = severity[targets.claims["unit"].to_numpy()]
    return targets.claims["amount"].to_numpy() / severity, severity, targets.costs() / cost, cost


def by_default_method(book, targets, truth, decile):
    """The same figures from the monitor's own intervals, which are two-sided where the data allow."""
    calibration = calibrate_book(book.experience(date(YEAR, 12, 31)), targets, IntervalSettings())
    later, cover = book.experience(date(YEAR + 1, 12, 31)), truth.units["cover"]
    rows = later.covers[cover].with_columns(truth.units["exposure"])
    features, unit = later.features[cover], truth.claims["unit"]
    size = calibration.intervals(rows[unit], "severity", features=features[unit])
    cost = calibration.intervals(rows, "cost", 0.99, features=features)
    held = truth.claims["amount"].is_between(size["lower"], size["upper"]).to_numpy()
    cost_held = pl.Series(truth.costs()[0]).is_between(cost["lower"], cost["upper"]).mean()
    widths = [(each["upper"] - each["lower"]).mean() for each in (size, cost)]
    return [*np.bincount(decile, held) / np.bincount(decile), cost_held, *widths]


def measure(book):
    """Each kind of target's coverage by severity decile, its cost coverage, and the two widths."""
    truth = book.true_targets([YEAR + 1])
    size, severity, loss, cost = scores(book, truth)
    decile = severity.argsort().argsort() * 10 // len(severity)
    for method, targets in candidates(book):
        sizes, _, losses, _ = scores(book, targets)
        # Nil claims fill the lower tail, so the whole miss rate goes to the upper bound.
        top, cost_top = np.quantile(sizes, 0.9), np.quantile(losses, 0.99)
        by_decile = np.bincount(decile, size <= top) / np.bincount(decile)
        yield method, [*by_decile, (loss <= cost_top).mean(), top * severity.mean(), cost_top * cost.mean()]
        if method == "completion":
            yield "completion, default intervals", by_default_method(book, targets, truth, decile)


def run(smoke: bool) -> list[Table]:
    policies, seeds = (3_000, 1) if smoke else (100_000, 10)
    rows = []
    for name, changes in CASES.items():
        runs = [
            dict(measure(simulate(Scenario(policies, years=8, **changes), seed))) for seed in range(seeds)
        ]
        for method in runs[0]:
            *deciles, covered, width, cost_width = np.mean([each[method] for each in runs], axis=0)
            worst = max(deciles, key=lambda share: abs(share - 0.9))
            rows.append([name, method, np.mean(deciles), worst, width, covered, cost_width])
    return [Table("coverage", COVERAGE, rows)]
