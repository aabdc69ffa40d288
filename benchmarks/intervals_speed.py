"""How long do calibrating, judging and scoring take, model time aside? Takes about a minute.

python benchmarks/intervals_speed.py
"""

from datetime import date
from timeit import repeat
from typing import get_args

import numpy as np
from intervals_books import gamma_book, gamma_truth, print_table
from intervals_rivals import Known, ours, peer_locally_weighted

from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.config.intervals import IntervalSettings, Score
from insurance_monitor.conformal import calibrate_book, compare, judge
from insurance_monitor.simulation import Scenario, simulate

MILLION = 1_000_000


def timed(name, work, runs=3):
    return [name, f"{1e3 * min(repeat(work, number=1, repeat=runs)):,.1f}"]


def notebook():
    features, losses = gamma_book(2 * MILLION, 0)
    X = np.column_stack([gamma_truth(features)[0], features])
    data = Known(), (X[:MILLION], losses[:MILLION]), (X[MILLION:], losses[MILLION:])
    yield timed(
        "insurance-conformal, locally weighted: fit on 1M, calibrate on 1M",
        lambda: peer_locally_weighted(*data),
        1,
    )
    yield timed("distributional: the same", lambda: ours()(*data))
    methods = {f"split, {score}": ours(method="split", score=score) for score in get_args(Score)}
    for name, method in {
        "distributional": ours(),
        **methods,
        "locally_weighted": ours(method="locally_weighted"),
    }.items():
        bounds = method(*data)
        yield timed(f"1M intervals: {name}", lambda bounds=bounds: bounds(X[:MILLION], 0.9))


def monthly(policies):
    book, settings = simulate(Scenario(policies, first_year=2020, years=2, tail="short")), IntervalSettings()
    experience, targets = book.experience(date(2021, 12, 31)), book.true_targets([2021])
    made, segments = calibrate_book(experience, targets, settings), plain_segments(experience.features)
    size = f"{targets.units.height:,} units"
    yield timed(f"calibrate_book, {size}", lambda: calibrate_book(experience, targets, settings))
    yield timed(
        f"judge, {size}, six segments", lambda: judge(made, experience, targets, settings, segments=segments)
    )
    yield timed(f"compare, {size}", lambda: compare(made, made, experience, targets, settings))
    if policies == MILLION:
        for target in made.targets:
            yield timed(
                f"1M {target} intervals at 99%",
                lambda t=target: made.intervals(experience.covers[:MILLION], t, 0.99),
            )
        yield timed("One cost quote", lambda: made.quote("cost", 0.99, frequency=0.2, severity=3_000), 200)


if __name__ == "__main__":
    print_table(["Task", "Milliseconds"], [*notebook(), *monthly(100_000), *monthly(MILLION)])
