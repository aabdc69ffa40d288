"""Time to split, check and summarise 1M rows beside insurance-cv, and to run a month's leakage checks.

python -m benchmarks.validation_speed
"""

from dataclasses import replace
from timeit import repeat

import insurance_cv
import numpy as np
import polars as pl

from insurance_monitor.validation import check_folds, walk_forward
from tests.leakage.planted import Case, Planter


def seconds(work, times=5):
    return min(repeat(work, number=1, repeat=times))


def ours(frame, with_rows=False):
    splits = walk_forward(frame, "day", min_train_months=12, test_months=3, step_months=3, buffer_months=6)
    return check_folds(splits), splits.summary(), with_rows and list(splits.split())


def peer(frame):
    splits = insurance_cv.walk_forward_split(frame, "day", 12, 3, 3, 6)
    return insurance_cv.temporal_leakage_check(splits, frame, "day"), insurance_cv.split_summary(
        splits, frame, "day"
    )


def time_splits(frame, kind):
    theirs = seconds(lambda: peer(frame), 2)
    mine, with_rows = seconds(lambda: ours(frame)), seconds(lambda: ours(frame, True))
    print(
        f"| {kind} | {theirs:.2f} s | {mine:.3f} s ({theirs / mine:.0f}×) | {with_rows:.3f} s ({theirs / with_rows:.0f}×) |"
    )


def time_checks(policies, features):
    book = Planter(0, policies // 6).book
    copies = {f"copy {n}": "mileage" for n in range(features - book.features.width)}
    case = Case(replace(book, features=book.features.with_columns(**copies)))
    print(f"| {policies:,} | {features} | {seconds(case.findings, 3):.2f} s |")


def main():
    days = np.datetime64("2019-01-01") + np.random.default_rng(0).integers(0, 1_826, 1_000_000)
    frame = pl.DataFrame({"day": days})
    print("| Frame | insurance-cv | Ours | Ours, also listing every fold's rows |\n|---|---|---|---|")
    time_splits(frame, "polars")
    time_splits(frame.to_pandas(), "pandas")
    print("\n| Policies | Features | Leakage checks |\n|---|---|---|")
    for policies, features in ((60_000, 6), (1_200_000, 6), (1_200_000, 200), (10_200_000, 6)):
        time_checks(policies, features)


if __name__ == "__main__":
    main()
