"""How long do calibrating, judging and scoring take on simulated data, model time aside?"""

from datetime import date
from functools import partial
from typing import get_args

import numpy as np

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.gamma import gamma_book, gamma_truth
from benchmarks.support.interval_methods import Known, ours, peer_locally_weighted
from benchmarks.support.timing import best_seconds
from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.config.intervals import IntervalSettings, Score
from insurance_monitor.conformal import calibrate_book, compare, judge
from insurance_monitor.simulation import Scenario, simulate
from rigs.absent import need_libraries

TASKS = {"Task": TEXT, "Rows": ",d", "Milliseconds": ",.1f"}


def task(name, rows, work, runs=3):
    return [name, rows, 1e3 * best_seconds(work, runs)]


def notebook(rows):
    features, losses = gamma_book(2 * rows, 0)
    X = np.column_stack([gamma_truth(features)[0], features])
    data = Known(), (X[:rows], losses[:rows]), (X[rows:], losses[rows:])
    yield task(
        "Fit, and calibrate on as many: IC, locally weighted", rows, lambda: peer_locally_weighted(*data), 1
    )
    yield task("Fit, and calibrate on as many: default", rows, lambda: ours()(*data))

    def scoring(name, **settings):
        return task(f"Intervals: {name}", rows, partial(ours(**settings)(*data), X[:rows], 0.9))

    yield scoring("default")
    times = [scoring(score, method="split", score=score)[-1] for score in get_args(Score)]
    yield ["Intervals: `split`, fastest score", rows, min(times)]
    yield ["Intervals: `split`, slowest score", rows, max(times)]
    yield scoring("`locally_weighted`", method="locally_weighted")


def monthly(policies, scoring):
    book, settings = simulate(Scenario(policies, first_year=2020, years=2, tail="short")), IntervalSettings()
    experience, targets = book.experience(date(2021, 12, 31)), book.true_targets([2021])
    made, segments = calibrate_book(experience, targets, settings), plain_segments(experience.features)
    units = targets.units.height
    yield task("Calibrate a book", units, lambda: calibrate_book(experience, targets, settings))
    yield task("Judge it", units, lambda: judge(made, experience, targets, settings, segments=segments))
    yield task("Compare two calibrations", units, lambda: compare(made, made, experience, targets, settings))
    if scoring:
        for target in made.targets:
            yield task(
                f"Intervals at 99% for {target}",
                policies,
                partial(made.intervals, experience.covers[:policies], target, 0.99),
            )
        yield task("One quote", 1, lambda: made.quote("cost", 0.99, frequency=0.2, severity=3_000), 200)


def run(smoke: bool) -> list[Table]:
    need_libraries("insurance_conformal")
    small, large = (2_000, 5_000) if smoke else (100_000, 1_000_000)
    return [
        Table(
            "tasks", TASKS, [*notebook(large), *monthly(small, scoring=False), *monthly(large, scoring=True)]
        )
    ]
