"""How long does it take to split, check and summarise 1M rows beside insurance-cv, and to check a month for leaks?"""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.timing import best_seconds
from insurance_monitor.validation import check_folds, walk_forward
from rigs.absent import need_libraries
from rigs.leaks import Case, Planter

SPLITS = {
    "Frame": TEXT,
    "insurance-cv, s": ".2f",
    "Ours, s": ".3f",
    "Ours, also listing every fold's rows, s": ".3f",
}
CHECKS = {"Policies": ",d", "Features": "d", "Seconds": ".2f"}


def ours(frame, with_rows=False):
    splits = walk_forward(frame, "day", min_train_months=12, test_months=3, step_months=3, buffer_months=6)
    return check_folds(splits), splits.summary(), with_rows and list(splits.split())


def peer(frame):
    import insurance_cv

    splits = insurance_cv.walk_forward_split(frame, "day", 12, 3, 3, 6)
    return insurance_cv.temporal_leakage_check(splits, frame, "day"), insurance_cv.split_summary(
        splits, frame, "day"
    )


def time_splits(frame):
    return (
        best_seconds(lambda: peer(frame), 2),
        best_seconds(lambda: ours(frame), 5),
        best_seconds(lambda: ours(frame, True), 5),
    )


def time_checks(policies, features):
    book = Planter(0, policies // 6).book
    copies = {f"copy {n}": "mileage" for n in range(features - book.features.width)}
    case = Case(replace(book, features=book.features.with_columns(**copies)))
    return [policies, features, best_seconds(case.findings)]


def run(smoke: bool) -> list[Table]:
    need_libraries("insurance_cv")
    books = [(6_000, 8)] if smoke else [(60_000, 6), (1_200_000, 6), (1_200_000, 200), (10_200_000, 6)]
    days = np.random.default_rng(0).integers(0, 1_826, 2_000 if smoke else 1_000_000)
    frame = pl.DataFrame({"day": np.datetime64("2019-01-01") + days})
    splits = [["polars", *time_splits(frame)], ["pandas", *time_splits(frame.to_pandas())]]
    return [Table("splits", SPLITS, splits), Table("checks", CHECKS, [time_checks(*book) for book in books])]
