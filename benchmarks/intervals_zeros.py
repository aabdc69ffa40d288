"""Do cost intervals hold in every decile when 95% of policies have no claim?

A simulated book of 200,000 policies a year is calibrated on one accident year, which holds part-year
exposures, and tested at ultimate on the whole covers that start in the next.
"""

from datetime import date

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.deciles import decile_coverage
from benchmarks.support.interval_methods import Known, peers
from insurance_monitor.config.development import DevelopmentSettings
from insurance_monitor.config.intervals import IntervalSettings
from insurance_monitor.conformal import calibrate_book
from insurance_monitor.development import develop_book, develop_targets
from insurance_monitor.simulation import Scenario, simulate

LEVELS = (0.9, 0.99, 0.995)
YEAR = 2022
METHODS = {"Method": TEXT} | {
    f"{100 * level:g}%: {what}": ".2%" for level in LEVELS for what in ("lowest decile", "overall")
}


def measure(seed, policies, rivals):
    book = simulate(Scenario(policies, first_year=YEAR - 5, years=7, frequency=0.06), seed)
    known, whole = book.experience(date(YEAR, 12, 31)), book.experience(date(YEAR + 3, 1, 1))
    costs = np.bincount(book.accidents["cover"], book.accidents["ultimate"], whole.covers.height)
    rows = whole.covers.with_columns(outcome=costs, point=pl.col("cost") * pl.col("exposure"))
    training, calibration, test = (
        rows.filter(pl.col("start_date").dt.year() == YEAR + n) for n in (-1, 0, 1)
    )

    def coverage(bounds):
        return [
            decile_coverage(test["cost"].to_numpy(), test["outcome"].to_numpy(), *bounds(at)) for at in LEVELS
        ]

    developed, _ = develop_targets(
        known, develop_book(known), DevelopmentSettings(), [YEAR], trend_to=date(YEAR + 1, 6, 30)
    )
    true = book.true_targets([YEAR])
    for name, targets, method in [
        ("**Default**", true, "distributional"),
        ("Default, developed at 12 months", developed, "distributional"),
        ("`split`", true, "split"),
        ("`parametric`", true, "parametric"),
    ]:
        made = calibrate_book(known, targets, IntervalSettings(method=method))
        yield (
            name,
            coverage(lambda at, made=made: made.intervals(test, "cost", at)["lower", "upper"].to_numpy().T),
        )

    def arrays(frame):
        return frame["point", "frequency", "exposure"].to_numpy(), frame["outcome"].to_numpy()

    for name, peer in rivals.items():
        bounds = peer(Known(), arrays(training), arrays(calibration))
        yield name, coverage(lambda at, bounds=bounds: bounds(arrays(test)[0], at))


def run(smoke: bool) -> list[Table]:
    policies, seeds = (5_000, 1) if smoke else (200_000, 5)
    runs, rows = [dict(measure(seed, policies, peers())) for seed in range(seeds)], []
    for name in runs[0]:
        by_level = np.array([each[name] for each in runs]).swapaxes(0, 1)
        rows.append([name, *(figure for deciles in by_level for figure in (deciles.min(), deciles.mean()))])
    return [Table("methods", METHODS, rows)]
