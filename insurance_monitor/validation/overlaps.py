"""What a fold's training and test rows have in common."""

from collections.abc import Callable
from datetime import date
from functools import partial

import polars as pl

from insurance_monitor.errors import InputError
from insurance_monitor.findings import Finding, Status
from insurance_monitor.validation.folds import Fold
from insurance_monitor.validation.splits import Splits
from insurance_monitor.validation.timeline import Frame, column_of, dates_of

DAY, END, KEY = pl.col("day"), pl.col("end"), pl.col("key")
# For each check: its status when rows are at fault, what those rows do, and the remedy.
FAULTS: dict[str, tuple[Status, str, str]] = {
    "periods": (
        "fail",
        "are trained on but dated in or after the test period",
        "End training before the test begins.",
    ),
    "same_claim": (
        "fail",
        "are tests of a claim that is also trained on",
        "Give each claim one row and one date.",
    ),
    "same_cover": (
        "fail",
        "are tests of days of cover that are also trained on",
        "Give each period of cover one row.",
    ),
    "still_on_cover": (
        "warn",
        "are trained on but still on cover when the test begins",
        "Cut their exposure and claims at the end of training, or make the buffer as long as the cover.",
    ),
}
SHOWN = 20  # a size cap


def check_folds(
    splits: Splits,
    frame: Frame | None = None,
    *,
    claim_id: str | None = None,
    policy_id: str | None = None,
    end_date: str | None = None,
) -> list[Finding]:
    """Check that training precedes each test and, given the columns, that no claim or cover is on both sides.

    ``policy_id`` and ``end_date`` are for a frame split on the start of cover. A renewal is not a leak; without
    ``end_date``, a policy's rows cannot be told from its renewals. Figures give the first rows at fault.
    """
    findings = [_finding("periods", splits, partial(_trained_too_late, splits))]
    if not (claim_id or policy_id or end_date):
        return findings
    if frame is None or (policy_id and not end_date):
        raise InputError("Give the frame that was split and, with policy_id, the end_date of each cover.")
    splits.require_same_rows(frame)
    offsets = pl.Series(splits.timeline.offsets)
    day = pl.lit(splits.timeline.first) + pl.duration(days=pl.when(offsets >= 0).then(offsets))
    rows = pl.select(day=day).with_row_index("row")
    if claim_id:
        claims = _repeated(rows, column_of(frame, claim_id))
        findings.append(_finding("same_claim", splits, partial(_tested_again, claims, pl.lit(date.max))))
    if end_date:
        rows = rows.with_columns(end=dates_of(frame, end_date))
        if policy_id:
            covers = _repeated(rows, column_of(frame, policy_id))
            findings.append(_finding("same_cover", splits, partial(_tested_again, covers, END)))
        findings.append(_finding("still_on_cover", splits, partial(_running_on, rows)))
    return findings


def _finding(check: str, splits: Splits, at_fault: Callable[[Fold], pl.Series]) -> Finding:
    status, fault, remedy = FAULTS[check]
    by_fold = {n: rows for n, fold in enumerate(splits.folds, 1) if len(rows := at_fault(fold))}
    if not by_fold:
        return Finding("leakage", check, "pass", f"No rows {fault}.")
    rows = pl.concat(by_fold.values()).unique().sort()
    message = f"{len(rows):,} rows {fault}, in {len(by_fold)} of {len(splits.folds)} folds."
    figures = {"folds": list(by_fold), "rows": len(rows), "first_rows": rows.head(SHOWN).to_list()}
    return Finding("leakage", check, status, message, None, remedy, figures)


def _trained_too_late(splits: Splits, fold: Fold) -> pl.Series:
    late = max(fold.train_start, fold.test_start), fold.train_end
    return pl.Series(splits.timeline.rows(*late) if splits.timeline.extent(*late)[0] else [])


def _repeated(rows: pl.DataFrame, keys: pl.Series) -> pl.DataFrame:
    return rows.with_columns(key=keys).filter(KEY.is_not_null(), KEY.is_duplicated())


def _tested_again(rows: pl.DataFrame, lasts_until: pl.Expr, fold: Fold) -> pl.Series:
    trained = rows.filter(DAY.is_between(*fold.train)).select(KEY, until=lasts_until)
    tested = rows.filter(DAY.is_between(*fold.test))
    return tested.join(trained.group_by(KEY).max(), on="key").filter(DAY <= pl.col("until"))["row"]


def _running_on(rows: pl.DataFrame, fold: Fold) -> pl.Series:
    return rows.filter(DAY.is_between(*fold.train), END >= fold.test_start)["row"]
