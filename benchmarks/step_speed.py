"""How long do development and the drift checks take on ten years of a simulated book?"""

import tracemalloc
from datetime import date

import numpy as np

from benchmarks.runner.table import Table
from benchmarks.support.timing import timed
from insurance_monitor.checks.drift import detect_drift, plain_segments
from insurance_monitor.config.drift import DriftSettings
from insurance_monitor.development import ActualExpected, develop_book, develop_targets
from insurance_monitor.simulation import Scenario, simulate

DEVELOPMENT = {"Policies": ",d", "Development, s": ".2f", "Targets, s": ".2f"}
DRIFT = {
    "Policies": ",d",
    "Plain segments, s": ".2f",
    "Checks and figures, s": ".2f",
    "Extra memory, MB": ".0f",
}


def development_cost(known):
    development, developing, _ = timed(lambda: develop_book(known))
    completing = timed(
        lambda: develop_targets(known, development, development.settings, [2026], trend_to=date(2027, 7, 1))
    )
    return [known.covers.height, developing, completing.seconds]


def drift_cost(known, runs):
    """Claims are developed beforehand, as in a run, so that drift is charged only for its own work."""
    development, segments = develop_book(known), plain_segments(known.features)

    def check():
        table = ActualExpected(known, development)
        detect_drift(
            known, DriftSettings(), trained_through=date(2018, 12, 31), segments=segments, table=table
        )

    check()  # pays for late imports
    seconds = [
        np.median([timed(work).cpu_seconds for _ in range(runs)])
        for work in (lambda: plain_segments(known.features), check)
    ]
    tracemalloc.start()
    check()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [known.covers.height, *seconds, peak / 1e6]


def run(smoke: bool) -> list[Table]:
    development, drift = [], []
    for policies, runs in [(2_000, 1)] if smoke else [(100_000, 5), (1_000_000, 1)]:
        known = simulate(Scenario(policies, years=10)).experience(date(2026, 12, 31))
        development.append(development_cost(known))
        drift.append(drift_cost(known, runs))
    return [Table("development", DEVELOPMENT, development), Table("drift", DRIFT, drift)]
